package page

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status/statustest"
)

// mapShares gives the percentage of the map's paint, to the nearest five, that
// has each colour of the legend.
const mapShares = `(() => {
	const canvas = document.querySelector("#node-map");
	const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
	const counts = new Map();
	for (let i = 0; i < data.length; i += 4) {
		const colour = "rgb(" + data[i] + ", " + data[i + 1] + ", " + data[i + 2] + ")";
		if (data[i + 3] === 255) counts.set(colour, (counts.get(colour) ?? 0) + 1);
	}
	const legend = [...document.querySelectorAll("#nodes-panel .legend li")]
		.map(item => [item.textContent, counts.get(getComputedStyle(item, "::before").backgroundColor) ?? 0]);
	const total = legend.reduce((sum, [, count]) => sum + count, 0);
	return legend.map(([name, count]) => name + " " + 5 * Math.round(20 * count / total) + "%").join(", ");
})()`

func TestPageShowsTheCluster(t *testing.T) {
	page := open(t, &statustest.Berth{Shows: statustest.SmallCluster()})
	page.shows("#summary", "cpu 33% of 12 Waiting 1 gang 3 pods in all")
	page.shows("#queues tbody tr", "mlDraining 2.5 / 7 0 0 / 0 2 3")
	page.until(`document.querySelector("#queues tbody tr:last-child rect.used").getAttribute("width")`, "35.7%")
	page.shows("#gangs article:first-child", "ml/train/1 Waiting 0/0 bound root.ml · 60s old · 1 node reserved no quota")
	page.shows("#gangs article:last-child", "7/9 bound, 2 held root.ml · 60m old · times out in 60s")

	page.do(chromedp.Click(chromedp.CSS("#gangs button")))
	page.shows("#gangs dl", "In line 1 of 2 Needs 6 cpu Lacks 1.5 cpu in queue root.ml Held by train/1: 2 cpu To start raise")

	corner := run(page, chromedp.Evaluate[[2]float64](`(({x, y}) => [x, y])(document.querySelector("#node-map").getBoundingClientRect())`))
	page.do(chromedp.MouseEvent("mouseMoved", corner[0]+150, corner[1]+20))
	page.shows("#node-detail", "b Reserved for ml/train/1 cpu 2 used, 0.5 held, 1.5 reserved of 4")
	page.screenshot("small")

	page.do(chromedp.Click(chromedp.CSS("#queues button")))
	if got := page.count("#queues tbody tr"); got != 1 {
		t.Errorf("%d rows with root folded, want 1", got)
	}
}

func TestPageIsLive(t *testing.T) {
	berth := &statustest.Berth{}
	page := open(t, berth)
	page.shows("#gangs", "No gangs.")

	berth.Change(func() { berth.Shows = statustest.SmallCluster() })
	page.shows("#gangs", "no quota")
	page.do(chromedp.Focus(chromedp.CSS("#gangs button")))

	berth.Change(func() { berth.Standby = true })
	page.shows("body.stale #connection", "Not live: this replica is not acting")
	page.shows("#gangs", "no quota")

	later := statustest.SmallCluster()
	later.Gangs[1].Reason = "no room"
	berth.Change(func() { berth.Shows, berth.Standby = later, false })
	page.shows("body.live #gangs", "no room")
	page.until(`document.activeElement.dataset.key ?? ""`, "ml/train/1")
}

func TestPageKeepsMarkupAsText(t *testing.T) {
	const markup = `"><img src=x onerror=alert(1)><b>&amp;`
	snapshot := statustest.SmallCluster()
	snapshot.Queues[1].Path = "root." + markup
	snapshot.Gangs = []engine.GangView{{Namespace: markup, Name: markup, Queue: markup, State: "Waiting", Reason: markup, Created: statustest.Noon}}
	snapshot.Nodes = []engine.NodeView{{Name: markup, Allocatable: statustest.Cores(1), ReservedFor: markup}}
	page := open(t, &statustest.Berth{Shows: snapshot})
	page.do(chromedp.Click(chromedp.CSS("#gangs button")), chromedp.SendKeys(chromedp.ID("node-map"), kb.ArrowRight))
	for _, selector := range []string{"#queues th", "#gangs h3", "#gangs .facts", "#gangs .reason", "#gangs dd", "#node-detail h3", "#node-detail p"} {
		page.shows(selector, markup)
	}
	if got := page.count("main img, main b"); got != 0 {
		t.Errorf("names made %d elements", got)
	}
}

func TestPageAtFiveThousandNodes(t *testing.T) {
	page := open(t, &statustest.Berth{Shows: statustest.LargeCluster(5000, 10_000, 2000)})
	page.shows("#node-count", "5,000")
	page.shows("#queues", "Showing 200 of 10,001 queues")
	page.shows("#gangs", "Showing 100 of 2,000 gangs")
	if got := page.count("*"); got > 10_000 {
		t.Errorf("the page has %d elements, want at most 10,000", got)
	}
	for _, scheme := range []string{"light", "dark"} {
		page.prefer(scheme)
		page.until(mapShares, "used 25%, held 25%, reserved 25%, free 25%")
		page.screenshot(scheme)
	}

	page.do(chromedp.SendKeys(chromedp.ID("queue-filter"), "TEAM-9999"), chromedp.SendKeys(chromedp.ID("gang-filter"), "gang-1999"))
	page.shows("#queues tbody th", "root team-9999")
	page.shows("#gangs h3", "ml/gang-1999")
	page.do(chromedp.SendKeys(chromedp.ID("node-filter"), "4997"), chromedp.SendKeys(chromedp.ID("node-map"), kb.ArrowRight))
	page.shows("#node-count", "1 of 5,000")
	page.shows("#node-detail", "node-4997 cpu 64 held of 64 memory 384Gi held of 384Gi")
	page.until(mapShares, "used 0%, held 100%, reserved 0%, free 0%")
}
