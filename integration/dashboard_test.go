package integration

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"tidemark/integration/testbed"
)

var screenshotDir = flag.String("screenshots", "", "keep pictures of the dashboard in this `folder`")

type dashboardTab struct {
	t   *testing.T
	ctx context.Context
}

func newDashboardTab(t *testing.T) dashboardTab {
	chromium, err := exec.LookPath("chromium")
	if testing.Short() || err != nil && os.Getenv("TIDEMARK_REQUIRE_DOCKER") != "1" {
		t.Skip("needs Chromium")
	}
	testbed.Check(t, err)
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(chromium), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.StartTimeout(2 * time.Minute),
	}
	for _, feature := range []string{"quic", "background-networking", "component-update", "sync", "dev-shm-usage"} {
		options = append(options, chromedp.Flag("disable-"+feature, true))
	}
	browser, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	return dashboardTab{t, ctx}
}

func (tab dashboardTab) open(in watchedInstance) {
	testbed.Check(tab.t, chromedp.Do(tab.ctx, chromedp.EmulateViewport(1280, 800), chromedp.Navigate("http://"+in.address+"/")))
}

// await waits until a JavaScript expression is true.
func (tab dashboardTab) await(condition string) {
	tab.t.Helper()
	testbed.Eventually(tab.t, func() error {
		holds, err := chromedp.Run(tab.ctx, chromedp.Evaluate[bool](condition))
		if err == nil && !holds {
			text, _ := chromedp.Run(tab.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			err = fmt.Errorf("%s is false on this page:\n%s", condition, text)
		}
		return err
	})
}

func (tab dashboardTab) awaitText(selector, text string) {
	tab.t.Helper()
	tab.await(fmt.Sprintf("document.querySelector(%q).textContent.includes(%q)", selector, text))
}

func (tab dashboardTab) logIn(token string) {
	tab.await(`!document.querySelector("#login").hidden`)
	testbed.Check(tab.t, chromedp.Do(tab.ctx, chromedp.SendKeys(chromedp.CSS("#token"), token), chromedp.Click(chromedp.CSS("#login button"))))
}

func (tab dashboardTab) photograph(name string) {
	if *screenshotDir != "" {
		picture, err := chromedp.Run(tab.ctx, chromedp.FullScreenshot(100))
		testbed.Check(tab.t, err)
		testbed.Check(tab.t, os.WriteFile(filepath.Join(*screenshotDir, name+".png"), picture, 0o600))
	}
}

func TestDashboardOfTheDemo(t *testing.T) {
	tab := newDashboardTab(t)
	demo := startWatched(t, nil, "demo")
	tab.open(demo)
	tab.awaitText("#plan", "stats: window")
	tab.awaitText("#results", "windowEnd")
	tab.awaitText("#results", "provisional")
	for _, text := range []string{"GROUP BY deviceId", "topic telemetry", "stats:<deviceId>:<windowEnd>"} {
		tab.awaitText("#query", text)
	}
	tab.await(`document.querySelectorAll("#results .line").length === 6`) // two columns of three trucks
	tab.awaitText("#advice", "out_of_order: ")
	tab.await(`document.querySelectorAll("#charts .line").length === 4`)
	if *screenshotDir != "" {
		tab.await(`document.querySelector("#charts .line").getAttribute("d").split("L").length > 25`)
	}
	tab.awaitText("#verdict", "Healthy")
	tab.await(`!document.body.innerText.includes("holds time back")`)
	tab.await(nothingIsCut("#plan *, #query *, .figure"))
	tab.photograph("dashboard")
	tab.expectTheReaderIsLeftAlone()
	tab.await(`performance.getEntriesByType("resource").every((entry) => entry.name.startsWith(location.origin))`)
	if !strings.Contains(demo.Stdout(), "http://"+demo.address+"/") {
		t.Error("the demo did not print its address")
	}
	testbed.Check(t, demo.Close())
	tab.awaitText("#verdict", "These figures are from 2")
	tab.awaitText("#tasks", "unknown")
}

func nothingIsCut(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].every((e) => e.clientWidth === 0 || e.scrollWidth <= e.clientWidth)`, selector)
}

// expectTheReaderIsLeftAlone focuses, scrolls, points and selects on a phone, and lets the page refresh.
func (tab dashboardTab) expectTheReaderIsLeftAlone() {
	testbed.Check(tab.t, chromedp.Do(tab.ctx, chromedp.EmulateViewport(375, 700)))
	tab.await(nothingIsCut("html, #tasks .scroll, #partitions .scroll, .figure"))
	tab.photograph("phone")
	tab.await(`(() => {
		window.find = (selector) => document.querySelector(selector);
		find("#advice .scroll").focus();
		find("#results .scroll").scrollLeft = 20;
		find("#charts line-chart").dispatchEvent(new PointerEvent("pointermove", {clientX: 60}));
		getSelection().selectAllChildren(find("#plan .note"));
		window.before = {selected: String(getSelection()), written: find("#results small").textContent};
		return true;
	})()`)
	tab.await(`find("#results small").textContent !== before.written`)
	tab.await(`document.activeElement === find("#advice .scroll") && find("#results .scroll").scrollLeft === 20`)
	tab.await(`find("#charts .figure small").textContent.startsWith("at ")`)
	tab.await(`String(getSelection()) === before.selected && find(".paused").contains(find("#plan"))`)
}

func TestDashboardAsksForItsTokenAndShowsMarkupAsText(t *testing.T) {
	const token, markup = "a-token-for-this-test", `<b class="from-event">bold</b><img class="from-event" src="x">`
	tab := newDashboardTab(t)
	j := newWatchedJob(t, "dashboard-text", watchedOrdering)
	j.send(0, strconv.Quote(markup), 1)
	j.sendBytes(markup)
	j.send(1, "null", 1)
	in := startWatched(t, []string{"TIDEMARK_DASHBOARD_TOKEN=" + token}, "run", j.path, "--log-level", "debug")

	tab.open(in)
	tab.logIn("another")
	tab.awaitText("#verdict", "That is not the token")
	tab.photograph("login")
	tab.logIn(token)
	tab.awaitText("#results", markup)
	tab.awaitText("#letters", markup)
	tab.awaitText("#verdict", "Task p1 is blocked")
	tab.photograph("blocked")
	tab.await(`document.querySelector(".from-event") === null`)
	// The page's policy would stop a later slip as well.
	tab.await(`(() => { try { document.createElement("p").innerHTML = "<b>"; return false } catch { return true } })()`)
	if strings.Contains(in.Log(), token) {
		t.Error("the token is in the log")
	}
}
