package page

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/api"
	"github.com/berth/berth/internal/status/statustest"
)

const focused = `document.activeElement.id || document.activeElement.ariaLabel || document.activeElement.tagName`

var overQuota = statustest.Namespace(0) + "/second-beyond-quota"

// everyView has each view, and each kind of details.
var everyView = []struct{ name, fragment, selector, shows string }{
	{"overview", "", "#longest, #history", "Longest wait of a gang"},
	{"workloads", "view=workloads", "#list", "Showing 50 of"},
	{"queues", "view=queues", "#list", "team-269"},
	{"nodes", "view=nodes", "#list", "Showing 50 of 321 nodes"},
	{"search", "search=team-00", "#list", statustest.Team(9)},
	{"node", "view=nodes&open=node:" + statustest.Node(0), "dialog", "Used by " + statustest.Namespace(0) + "/first-within-quota"},
	{"queue", "view=queues&state=at-max&open=queue:" + statustest.Team(0), "dialog", "16 now, peak 16"},
	{"workload", "view=workloads&state=Waiting&open=workload:" + overQuota, "dialog", "Held by " + statustest.Namespace(0) + "/first-within-quota"},
	{"pod", "open=pod:" + overQuota + "-1", "dialog", "Workload " + overQuota},
}

func (p *tab) checkEveryView() {
	p.t.Helper()
	for _, view := range everyView {
		p.visit(view.fragment)
		p.shows(view.selector, view.shows)
		if faults := run(p, chromedp.Evaluate[string](layoutFaults)); faults != "" {
			p.t.Errorf("%s:\n%s", view.name, faults)
		}
		p.screenshot(view.name)
	}
}

func TestOnALaptop(t *testing.T) {
	t.Parallel()
	cluster := statustest.GPUCluster()
	snapshot, _ := cluster.Snapshot()
	if nodes, queues, gangs := len(snapshot.Nodes), len(snapshot.Queues), len(snapshot.Gangs); nodes != 321 || queues != 278 || gangs != 245 {
		t.Fatalf("the cluster has %d nodes, %d queues and %d gangs", nodes, queues, gangs)
	}
	page := open(t, cluster, laptop, cluster.Past...)
	// The checks share one browser, since it is slow to start.
	check := func(name string, steps func(*tab)) {
		t.Run(name, func(t *testing.T) { steps(&tab{t: t, ctx: page.ctx}) })
	}
	check("overview", (*tab).checkOverview)
	check("keyboard", (*tab).checkKeyboard)
	check("layout", (*tab).checkEveryView)
	check("resources", (*tab).checkResources)
	check("nodes", (*tab).checkNodes)
	check("queues", (*tab).checkQueues)
	check("search", (*tab).checkSearch)
	check("focus", func(p *tab) { p.checkFocusStays(cluster) })
}

// checkOverview also takes the picture that is docs/images/demo.png.
func (p *tab) checkOverview() {
	p.shows("#connection", "Live")
	p.shows("#longest", "second-beyond-quota Waiting asks for")
	p.shows("#history", "m ago now")
	p.do(chromedp.EmulateViewport(1280, 1110, chromedp.EmulateScale(1.5)))
	p.until(`String(document.querySelector("#node-map").width > 1500)`, "true")
	p.screenshot("demo")
	p.do(laptop...)
}

func (p *tab) checkKeyboard() {
	p.press(kb.Tab + kb.Enter)
	p.until(focused, "node-map")
	p.press(kb.ArrowRight + kb.ArrowRight)
	p.shows("#node-glance", statustest.Node(2))
	p.press(kb.Enter)
	p.shows("#details-name", statustest.Node(2))
	p.press(kb.Escape)
	p.until(focused, "node-map")
	p.until(`"[" + location.hash + "]"`, "[]")
}

func (p *tab) checkResources() {
	p.visit("")
	p.shows("#summary h3", "nvidia.com/gpu cpu memory Workloads")
	p.shows("#summary > :first-child", "free of 2,400")
	p.shows("#summary > :first-child", "56 unavailable")
	p.click("#picker summary")
	p.click(`#resources [value="amd.com/gpu"]`)
	p.shows("#summary h3", "nvidia.com/gpu amd.com/gpu cpu")
	p.click(`#resources [value="memory"]`)
	p.shows("#summary h3", "cpu Workloads")
	p.click(`header [data-to="queues"]`)
	p.shows("#list thead", "Queue nvidia.com/gpu amd.com/gpu cpu Apps")
	p.do(chromedp.Reload())
	p.shows("#list thead", "Queue nvidia.com/gpu amd.com/gpu cpu Apps")
}

func (p *tab) checkNodes() {
	p.visit("")
	p.shows("#concerns", "4 nodes cordoned 3 nodes NotReady 1 workload rejected 1 workload invalid 1 workload gated")
	p.click(`#concerns [data-key="NotReady"]`)
	p.shows("#summary > :first-child", "0 free of 24 0 used 0 held 0 reserved 24 unavailable")
	p.shows("#list tbody tr:first-child", statustest.Node(150)+" NotReady 0 free of 8")
	p.until(mapShares, "used 0%, held 0%, reserved 0%, free 0%, unavailable 100%")
	p.click(`#chips [data-key="held"]`)
	p.shows("#list tbody tr:first-child", "Holding room")
	p.click("#list tbody a")
	p.shows(`dialog [data-key="Held for"]`, "nightly-feature-extraction")
	p.visit("view=nodes&state=reserved")
	p.shows("#list tbody tr:first-child", "Reserved")
	p.click("#list tbody a")
	p.shows(`dialog [data-key="Reserved for"]`, "-run-")
}

func (p *tab) checkQueues() {
	for team, state := range []string{"at-max", "full", "limit", "draining"} {
		p.visit("view=queues&state=" + state)
		p.until(`[...document.querySelectorAll("#list tbody a")].map(a => "[" + a.text + "]").join("")`, "["+statustest.Team(team)+"]")
	}
	p.shows("#chips", "All 278")
	p.do(chromedp.SendKeys(chromedp.ID("filter"), "TEAM-26"))
	p.shows("#chips", "All 10 ")
	p.do(chromedp.Reload())
	p.shows("#chips", "All 10 ")
	p.until(`document.querySelector("#filter").value`, "TEAM-26")
	p.visit("view=queues")
	p.click(`[aria-label="Queues below root"]`)
	p.until(`document.querySelectorAll("#list tbody tr").length + " row."`, "1 row.")
}

func (p *tab) checkSearch() {
	for text, want := range map[string]string{
		"quota-1": overQuota + "-1", "notebook-5": statustest.Namespace(5) + "/notebook-5",
		"misdeclared": statustest.Namespace(6) + "/misdeclared", "team-123": statustest.Team(123), "0319": statustest.Node(319),
	} {
		p.visit("")
		p.shows("#summary", "Workloads")
		p.press("/")
		p.until(focused, "search")
		p.press(kb.Backspace + text) // chromedp types the slash even if the page has taken it
		p.click(fmt.Sprintf(`#list .entry > [data-key=%q]`, want))
		p.shows("#details-name", want)
	}
}

func (p *tab) checkFocusStays(cluster *statustest.Cluster) {
	p.visit("view=workloads&filter=second-beyond")
	p.until(`document.querySelectorAll("#list article").length + " rows"`, "3 rows")
	p.do(chromedp.Focus(chromedp.CSS("#list article:nth-child(2) a")))
	cluster.Delete("second-beyond-quota")
	p.shows("#list article:first-child", "second-beyond-applications")
	p.until(focused, "workload "+statustest.Namespace(1)+"/second-beyond-applications")

	// Rows that swap places must not move the focus either.
	p.visit("view=queues&filter=team-00&sort=cpu")
	p.shows("#chips", "All 10 ")
	p.do(chromedp.Focus(chromedp.CSS(fmt.Sprintf("#list a[data-key=%q]", statustest.Team(1)))))
	p.visit("view=queues&filter=team-00&sort=waiting")
	p.shows(`#list thead [aria-current="true"]`, "Waiting pods")
	p.until(focused, "queue "+statustest.Team(1))
}

func TestOnAPhone(t *testing.T) {
	t.Parallel()
	cluster := statustest.GPUCluster()
	page := open(t, cluster, phone, cluster.Past...)
	page.prefer("dark")
	page.checkEveryView()

	page.visit("")
	page.until(`String(document.querySelector("dialog").open)`, "false")
	corner := run(page, chromedp.Evaluate[[2]float64](`(map => (map.scrollIntoView({block: "center"}), (({x, y}) => [x, y])(map.getBoundingClientRect())))(document.querySelector("#node-map"))`))
	page.tap(corner[0]+3.5*24, corner[1]+12) // a tile is 24 px wide for a finger
	page.shows("#details-name", statustest.Node(3))
	page.shows("dialog", "Used by")
}

func (p *tab) tap(x, y float64) {
	p.t.Helper()
	for _, event := range []input.DispatchTouchEventParams{{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: x, Y: y}}}, {Type: "touchEnd", TouchPoints: []*input.TouchPoint{}}} {
		if _, err := chromedp.Call(p.ctx, input.DispatchTouchEvent, event); err != nil {
			p.t.Fatal(err)
		}
	}
}

func TestLiveMeansThatSchedulingWorks(t *testing.T) {
	t.Parallel()
	cluster := statustest.EmptyCluster()
	page := open(t, cluster, laptop)
	const state = "#connection, #trouble"
	page.shows(state, "Live")
	page.shows("#longest", "Nothing waits")

	cluster.Vitals.Store(&api.Pulse{LeaseAge: 8 * time.Second})
	cluster.Fault.Store(new("line 3: no such key"))
	page.shows(state, "Not scheduling kube-scheduler has not renewed its Lease for 8s. The figures below are")
	page.shows("#notices", "Berth refused queues.yaml, so its changes are not in force. line 3: no such key")
	page.screenshot("broken")

	cluster.Locked(func() {
		cluster.Vitals.Store(&api.Pulse{Busy: 4 * time.Second})
		page.shows(state, "Not scheduling Berth has been stuck in one step for 4s.")
	})
	cluster.Vitals.Store(nil)

	func() {
		page.frozen.Lock()
		defer page.frozen.Unlock()
		page.shows(state, "No contact Berth did not answer within 5 seconds. The figures below are")
	}()
	page.shows(state, "Live")
}

// scripted shows what a test gives it, and is in good health.
type scripted struct{ *statustest.Berth }

func (scripted) Pulse(context.Context) api.Pulse { return api.Pulse{} }

func TestUsageIsShownByQueueAndUser(t *testing.T) {
	page := open(t, scripted{&statustest.Berth{Shows: statustest.SmallCluster(), History: statustest.OneDay("<b>amy")}}, phone)
	page.visit("view=usage&resources=cpu")
	page.shows("#list tbody", "root.ml 48 34.6 6 1 30m")
	page.shows("#list tbody", "<b>amy 48 34.6 6 1 30m")
	if faults := run(page, chromedp.Evaluate[string](layoutFaults)); faults != "" {
		t.Error(faults)
	}
	page.screenshot("usage")
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	const markup = `"><img src=x onerror=alert(1)><b>&amp;#`
	snapshot := statustest.SmallCluster()
	snapshot.Queues[1].Path = "root." + markup
	snapshot.Gangs = []engine.GangView{{Namespace: "ml", Name: markup, Queue: markup, State: "Waiting", Reason: markup, Created: statustest.Noon}}
	snapshot.Nodes = []engine.NodeView{{Name: markup, Allocatable: statustest.Cores(1), ReservedFor: markup}}
	claims := map[string][]engine.Claim{markup: {{Use: "lent", Namespace: "ml", Name: markup}}}
	page := open(t, scripted{&statustest.Berth{Shows: snapshot, Claims: claims, QueuesFault: markup}}, laptop)
	for view, inDetails := range map[string]string{"workloads": "raise the maximum of " + markup, "queues": "2 applications", "nodes": "Lent to ml/" + markup} {
		page.visit("view=" + view + "&filter=img")
		page.shows("#list", markup)
		page.shows("#notices", markup)
		page.click("#list :is(article, tbody) a")
		page.shows("#details-name", markup)
		page.shows("#details-body", inDetails)
		if got := page.count("img"); got != 1 {
			t.Errorf("%s: %d images, want only the logo", view, got)
		}
	}
}

func TestMapColours(t *testing.T) {
	t.Parallel()
	page := open(t, scripted{&statustest.Berth{Shows: statustest.LargeCluster(5000, 10_000, 0)}}, laptop)
	for _, scheme := range []string{"light", "dark"} {
		page.prefer(scheme)
		page.until(mapShares, "used 25%, held 25%, reserved 25%, free 25%")
	}
	page.shows("#connection", "Out of date") // its snapshots are all of one noon
	page.visit("view=queues")
	page.shows("#list .note", "Showing 300 of 10,001 queues")
}

var hugeViews = map[string]string{
	"view=workloads": "Showing 50 of 8,000 workloads", "view=nodes": "Showing 50 of 5,000 nodes", "view=queues": "team-269",
	"search=training-999-7": "training-999-7", "view=nodes&filter=4997": statustest.Node(4997),
}

// The page's work is bounded by the size of what it builds, which BenchmarkDrawing times.
func TestFiveThousandNodes(t *testing.T) {
	t.Parallel()
	page := open(t, statustest.HugeCluster(1), laptop)
	page.shows("#summary", "10,000 pods wait")
	page.shows("#node-count", "5,000")
	page.screenshot("overview")
	for fragment, want := range hugeViews {
		page.visit(fragment)
		page.shows("#list", want)
		if got := page.count("*"); got > 10_000 {
			t.Errorf("%s: the page has %d elements, want at most 10,000", fragment, got)
		}
	}
}

// BenchmarkDrawing reports how long the browser is busy with one drawing of each
// view, at 5,000 nodes and 10,000 waiting pods, and the ratio of that to 321 nodes.
func BenchmarkDrawing(b *testing.B) {
	pages := []*tab{open(b, statustest.GPUCluster(), laptop), open(b, statustest.HugeCluster(1), laptop)}
	for _, view := range []string{"overview", "workloads", "queues", "nodes"} {
		var median [2]float64
		for i, page := range pages {
			page.visit("view=" + view)
			page.until(`document.body.dataset.view + document.body.innerText.includes("Loading")`, view+"false")
			median[i] = run(page, chromedp.Evaluate[float64](medianDrawing))
		}
		b.ReportMetric(median[1], "ms/"+view)
		b.ReportMetric(median[1]/median[0], "ratio/"+view)
	}
	b.ReportMetric(0, "ns/op")
}
