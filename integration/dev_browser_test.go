package integration

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"tidemark/integration/testbed"
)

func (tab dashboardTab) openDev(server devServer) {
	testbed.Check(tab.t, chromedp.Do(tab.ctx, chromedp.EmulateViewport(1280, 800), chromedp.Navigate(server.origin+"/#"+server.token)))
	tab.await(`!document.querySelector("main").hidden && location.hash === ""`)
}

// retype selects some of the query, and types over it.
func (tab dashboardTab) retype(old, text string) {
	tab.t.Helper()
	tab.await(fmt.Sprintf(`(() => {
		const area = document.querySelector("#query"), at = area.value.indexOf(%q);
		area.focus();
		area.setSelectionRange(at, at + %[1]q.length);
		return at >= 0 && document.execCommand("insertText", false, %q);
	})()`, old, text))
}

func (tab dashboardTab) click(selector string) {
	testbed.Check(tab.t, chromedp.Do(tab.ctx, chromedp.Click(chromedp.CSS(selector))))
}

func TestDevOfTheDemo(t *testing.T) {
	tab := newDashboardTab(t)
	demo := startWatched(t, nil, "demo")
	windows := 2
	if *screenshotDir != "" {
		windows = 12
	}
	testbed.Eventually(t, func() error {
		if strings.Count(demo.Stdout(), "final") < 3*windows {
			return fmt.Errorf("too few results in %s", demo.Stdout())
		}
		return nil
	})
	tab.openDev(awaitDev(t, demo.Process))
	tab.awaitText("#fields", "temperature")
	tab.awaitText("#rows .key", "stats:truck-")
	tab.await(`document.querySelectorAll("#rows .line").length === 6`) // two columns of three trucks

	tab.retype("SELECT deviceId,", "WITH moving AS (\n  SELECT * FROM telemetry TIMESTAMP BY ts WHERE speed > 20 -- km/h\n)\nSELECT deviceId,")
	tab.retype("stats FROM telemetry TIMESTAMP BY ts", "stats FROM moving")
	tab.retype("COUNT(*) AS n", "COUNT(*) AS n, MAX(speed) AS fastest")
	tab.awaitText("#rows", "fastest")
	tab.awaitText("#tabs", "moving")
	tab.photograph("dev")
	tab.retype("ROUND", "ROND")
	tab.awaitText("#status", "Line 5: ")
	tab.photograph("dev-error")
	tab.retype("ROND", "ROUND")
	tab.awaitText("#status", "events read")

	testbed.Check(t, chromedp.Do(tab.ctx, chromedp.EmulateViewport(375, 700)))
	tab.await(nothingIsCut("html, #editor, #fields, .actions"))
	// If the text area wrapped its lines otherwise than the copy beneath it, the caret would stand beside the text.
	tab.await(`document.querySelector("#query").scrollHeight === document.querySelector("#editor pre").offsetHeight`)
	tab.photograph("dev-phone")
	tab.click("#save")
	tab.awaitText("#message", "deletes its files when it stops")
	testbed.Check(t, demo.Close())
	tab.retype("> 20", "> 30")
	tab.awaitText("#status", "The server has stopped")
}

func TestDevFromAnErrorToASavedQueryAndCase(t *testing.T) {
	const markup = `<b class="from-event">bold</b><img class="from-event" src="x">`
	tab := newDashboardTab(t)
	j := newWatchedJob(t, "dev-browser", "# Tolerances.\n"+watchedOrdering)
	j.send(0, strconv.Quote(markup), 2)
	j.send(1, `"b"`, 3)
	j.sendBytes(markup)
	j.edit("COUNT(*)", "/* 🌊é */ CUONT(*)")
	j.edit("query: SELECT", "query: >\n  SELECT")
	before := j.text()
	server := awaitDev(t, testbed.Processor(t, nil, "dev", j.path))

	testbed.Check(t, chromedp.Do(tab.ctx, chromedp.Navigate(server.origin+"/")))
	tab.awaitText("#message", "open the whole address")
	tab.openDev(server)
	tab.await(`document.querySelector(".wrong").textContent === "CUONT"`)
	tab.awaitText("#status", "Line 1: unknown function CUONT")
	tab.awaitText("#rows", markup) // the events are shown though the query is wrong
	tab.awaitText("#fields", "device")

	tab.retype("CUONT", "COUNT")
	tab.awaitText("#rows", "counts:"+markup)
	tab.awaitText("#letters", markup)
	tab.await(`document.querySelector(".wrong") === null && document.querySelector(".from-event") === null`)
	tab.await(`(() => { try { document.createElement("p").innerHTML = "<b>"; return false } catch { return true } })()`)

	tab.retype("events TIMESTAMP BY ts", "few")
	tab.retype("SELECT", "WITH few AS (SELECT device, devise FROM events TIMESTAMP BY ts WHERE device = 'b')\nSELECT")
	tab.awaitText("#rows", "1 row")
	tab.click(`#tabs [data-kind="step"]`)
	tab.awaitText("#rows", "3 rows")
	tab.awaitText("#rows", "devise")
	tab.retype("WHERE device =", "WHERE devise =")
	tab.awaitText("#notices", "devise")
	tab.awaitText("#rows", "0 rows")
	tab.retype("devise =", " =")
	tab.await(`(document.querySelector("#query").selectionEnd -= 2) > 0`)
	tab.click(`#fields [data-sql="device"]`)
	tab.awaitText("#rows", "3 rows")

	tab.click("#save-case")
	tab.awaitText("#message", "job.case.json")
	want := strings.NewReplacer("query: >\n  SELECT", "query: |\n  WITH few AS (SELECT device, devise FROM events TIMESTAMP BY ts WHERE device = 'b')\n  SELECT",
		"CUONT", "COUNT", "counts FROM events TIMESTAMP BY ts", "counts FROM few").Replace(before)
	if j.text() != want {
		t.Errorf("the job file is:\n%s\nand should be:\n%s", j.text(), want)
	}
	wantWords(t, j.command("test", filepath.Dir(j.path)), "1 passed, 0 failed")
}
