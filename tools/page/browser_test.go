// Package page tests the status page in Chromium.
package page

import (
	"cmp"
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/berth/berth/internal/status"
)

// tab is the page, open in a Chromium of its own. The test fails if the page
// throws, breaks its content policy, or loads anything from another origin.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, source status.Source) *tab {
	t.Helper()
	server := httptest.NewServer(status.NewHandler(source))
	t.Cleanup(server.Close)
	page := &tab{t, startChromium(t)}
	page.do(chromedp.EmulateViewport(1440, 1000))
	if err := chromedp.Listen(page.ctx, func(event any) { objectTo(t, event, server.URL) }); err != nil {
		t.Fatal(err)
	}
	page.prefer("light")
	page.do(chromedp.Navigate(server.URL))
	page.shows("body.live #connection", "Live")
	return page
}

// startChromium runs BERTH_CHROMIUM, or chromium from PATH. chromedp turns
// background networking off, and the sandbox too, but only for root.
func startChromium(t *testing.T) context.Context {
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

func objectTo(t *testing.T, event any, origin string) {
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
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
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

// screenshot is for people: go test -artifacts keeps it.
func (p *tab) screenshot(name string) {
	p.t.Helper()
	if err := os.WriteFile(filepath.Join(p.t.ArtifactDir(), name+".png"), run(p, chromedp.FullScreenshot(100)), 0o600); err != nil {
		p.t.Fatal(err)
	}
}
