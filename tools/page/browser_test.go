// Package page tests the status page in Chromium.
package page

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/status"
)

// tab is the page, open in a Chromium of its own. The test fails if the page
// throws, breaks its content policy, or loads anything from another origin.
type tab struct {
	t      testing.TB
	ctx    context.Context
	server *httptest.Server
	// frozen, while locked, keeps Berth from answering at all.
	frozen sync.RWMutex
}

const patience = time.Minute

// A screen is what the page is seen on.
type screen []chromedp.Action[chromedp.Void]

var (
	laptop = screen{chromedp.EmulateViewport(1280, 900)}
	phone  = screen{chromedp.EmulateViewport(390, 844, chromedp.EmulateMobile, chromedp.EmulateTouch)}
)

func open(t testing.TB, source status.Monitored, on screen, past ...engine.Snapshot) *tab {
	t.Helper()
	monitor := status.NewMonitor(source)
	for _, snapshot := range past {
		monitor.Record(snapshot)
	}
	page := &tab{t: t}
	page.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page.frozen.RLock()
		defer page.frozen.RUnlock()
		monitor.ServeHTTP(w, r)
	}))
	t.Cleanup(page.server.Close)
	page.ctx = startChromium(t)
	page.do(on...)
	if err := chromedp.Listen(page.ctx, func(event any) { objectTo(t, event, page.server.URL) }); err != nil {
		t.Fatal(err)
	}
	page.prefer("light")
	page.do(chromedp.Navigate(page.server.URL))
	page.shows("#summary", "Workloads")
	return page
}

// startChromium runs BERTH_CHROMIUM, or chromium from PATH. chromedp turns
// background networking off, and the sandbox too, but only for root.
func startChromium(t testing.TB) context.Context {
	t.Helper()
	binary, err := exec.LookPath(cmp.Or(os.Getenv("BERTH_CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("install Chromium, or set BERTH_CHROMIUM to it: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(binary), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func objectTo(t testing.TB, event any, origin string) {
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		t.Errorf("the page threw: %v", &chromedp.ExceptionError{ExceptionDetails: event.ExceptionDetails})
	case *log.EventEntryAdded:
		if event.Entry.Source == "security" {
			t.Errorf("the page broke a rule: %s", event.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(event.Request.URL, origin+"/") {
			t.Errorf("the page asked for %s", event.Request.URL)
		}
	}
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	run(p, chromedp.Steps(steps...))
}

func run[T any](p *tab, action chromedp.Action[T]) T {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, action)
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

func (p *tab) prefer(scheme string) {
	p.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		p.t.Fatal(err)
	}
}

// until waits for a script's value to contain want.
func (p *tab) until(script, want string) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		got := run(p, chromedp.Evaluate[string](script))
		if strings.Contains(got, want) {
			return
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("%s\nis %q, want it to contain %q", script, got, want)
		}
	}
}

// shows waits for an element's visible text, with white space collapsed, to contain want.
func (p *tab) shows(selector, want string) {
	p.t.Helper()
	p.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join(" ").replace(/\s+/g, " ")`, selector), want)
}

func (p *tab) count(selector string) int {
	p.t.Helper()
	return run(p, chromedp.Evaluate[int](fmt.Sprintf("document.querySelectorAll(%q).length", selector)))
}

// visit follows a link within the page.
func (p *tab) visit(fragment string) {
	p.t.Helper()
	run(p, chromedp.Evaluate[string](fmt.Sprintf("location.hash = %q", fragment)))
}

func (p *tab) click(selector string) {
	p.t.Helper()
	p.until(fmt.Sprintf("String(document.querySelector(%q)?.checkVisibility())", selector), "true")
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

func (p *tab) press(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// screenshot is for people: go test -artifacts keeps it.
func (p *tab) screenshot(name string) {
	p.t.Helper()
	if flag.Lookup("test.artifacts").Value.String() != "true" {
		return
	}
	if err := os.WriteFile(filepath.Join(p.t.ArtifactDir(), name+".png"), run(p, chromedp.CaptureScreenshot()), 0o600); err != nil {
		p.t.Fatal(err)
	}
}
