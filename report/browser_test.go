package report

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A browser drives one tab of headless Chromium.
type browser struct {
	*testing.T
	ctx context.Context
}

func startChromium(t *testing.T) context.Context {
	var program string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if found, err := exec.LookPath(name); err == nil && program == "" {
			program = found
		}
	}
	if program == "" {
		t.Skip("Chromium is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // it cannot start as root otherwise
	ctx, cancelTimeout := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, cancelAllocator := chromedp.NewExecAllocator(ctx, options...)
	ctx, cancel := chromedp.NewContext(ctx)
	t.Cleanup(func() { cancel(); cancelAllocator(); cancelTimeout() })
	if err := chromedp.Do(ctx, chromedp.Navigate("about:blank")); err != nil {
		t.Skipf("%s does not start here: %v", program, err)
	}
	return ctx
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) open(page string, width int64) {
	b.Helper()
	file := filepath.Join(b.TempDir(), "report.html")
	if err := os.WriteFile(file, []byte(page), 0o600); err != nil {
		b.Fatal(err)
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/")}
	b.do(chromedp.EmulateViewport(width, 900), chromedp.Navigate(address.String()))
}

func (b browser) eval(expression string) string {
	b.Helper()
	const helpers = `var all = (s) => [...document.querySelectorAll(s)], one = (s) => all(s)[0], texts = (s) => all(s).map((e) => e.textContent);`
	got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](helpers+"String("+expression+")"))
	if err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
	return got
}

func (b browser) expect(expression, want string) {
	b.Helper()
	if got := b.eval(expression); got != want {
		b.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b browser) press(selector, keys string) {
	b.Helper()
	b.eval(`one(` + "`" + selector + "`" + `).focus()`)
	b.do(chromedp.KeyEvent(keys))
}

func TestThePageInChromium(t *testing.T) {
	if testing.Short() {
		t.Skip("starts another program")
	}
	ctx := startChromium(t)
	page := rendered(t, leakResult(), Options{Format: HTML, Inspection: inspection()})
	for _, test := range []struct {
		name string
		run  func(browser, string)
	}{
		{"it loads nothing else, and its links lead somewhere", loadsNothing},
		{"the keyboard walks the tree", keyboardWalksTree},
		{"a click on the flame graph goes in", clickGoesIn},
		{"the histogram sorts and filters", histogramSortsAndFilters},
		{"the keyboard reads a chart", keyboardReadsChart},
		{"it follows a dark theme", followsDarkTheme},
		{"it fits a phone, and names stay text", fitsPhone},
		{"a large tree makes few elements", largeTreeStaysSmall},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(browser{t, ctx}, page) })
	}
}

func loadsNothing(b browser, page string) {
	b.open(page, 1200)
	b.expect(`performance.getEntriesByType("resource").length + all("[src]").length`, "0")
	b.expect(`all("a").map((a) => a.getAttribute("href")).filter((href) => !one(href))`, "")
	b.expect(`texts("article .kind")`, "Retained listeners,Uncommitted bytes")
	b.expect(`all("#time .chart")[0].querySelectorAll(".band").length`, "2")
}

func keyboardWalksTree(b browser, page string) {
	b.open(page, 1200)
	b.press(".branches button", kb.Enter+kb.ArrowDown+kb.ArrowRight)
	b.expect(`texts(".crumbs button")`, "all,main.app,store.Batch.data")
	b.do(chromedp.KeyEvent(kb.ArrowLeft))
	b.expect(`texts(".branches :focus code")`, "store.Batch.data")
	b.press("#trees input", "handlers")
	b.press(".branches button", kb.Enter)
	b.expect(`texts(".crumbs button")`, "all,main.app,events.Bus.handlers")
	b.press("#trees .tabs button + button", kb.Enter)
	b.expect(`texts(".branches code")`, "cart.Session,(30 more)")
}

func clickGoesIn(b browser, page string) {
	b.open(page, 1200)
	b.do(chromedp.Click(chromedp.CSS(".flame svg:nth-child(3) rect")))
	b.expect(`texts(".crumbs button")`, "all,main.app,events.Bus.handlers")
}

func histogramSortsAndFilters(b browser, page string) {
	const names = `texts("#tables td > code, #tables summary code")`
	b.open(page, 1200)
	b.expect(names, "[]uint8,catalogue.Product,cart.Session")
	b.press("#tables th:nth-child(4) button", kb.Enter)
	b.expect(names, "cart.Session,[]uint8,catalogue.Product")
	b.expect(`texts("#tables tbody tr:first-child td").slice(1)`, "214,1.0 MiB,40 MiB,")
	b.press("#tables th:nth-child(5) button", kb.Enter+kb.Enter)
	b.expect(names, "catalogue.Product,[]uint8,cart.Session")
	b.press("#tables input", "SESS")
	b.expect(names, "cart.Session")
	b.expect(`texts("#tables li")`, "1.0 MiB via main.app -> events.Bus.handlers -> []")
}

func keyboardReadsChart(b browser, page string) {
	b.open(page, 1200)
	b.press("#time .chart", kb.Home+kb.ArrowRight)
	b.expect(`[one("#time .moment").textContent, one("#time .legend b").textContent]`, "15:04:08 UTC,16 MiB")
}

func followsDarkTheme(b browser, page string) {
	b.open(page, 1200)
	for scheme, want := range map[string]string{"light": "false", "dark": "true"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
			b.Fatal(err)
		}
		b.expect(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`, want)
	}
}

func fitsPhone(b browser, _ string) {
	name := htmlMarkup + strings.Repeat("Long", 30)
	r, in := leakResult(), named(inspection(), name)
	r.Suspects[0].Holder, r.Changes[0].Name, r.Target.Program = name, name, name
	named(&r.Suspects[0].Sites[0], name)
	o := Options{Format: HTML, Inspection: in}
	for _, page := range []string{renderComparison(b.T, r, healthyResult(), o), rendered(b.T, r, o)} {
		b.open(page, 360)
		b.eval(`all("details").forEach((d) => d.open = true)`)
		b.expect(`document.documentElement.scrollWidth <= innerWidth`, "true")
		b.expect(`all("#injected").length`, "0")
	}
	b.expect(`one(".branches code").textContent`, name)
}

func largeTreeStaysSmall(b browser, _ string) {
	in := inspection()
	in.Holders = wideTree(maxTreeNodes)
	b.open(rendered(b.T, leakResult(), Options{Format: HTML, Inspection: in}), 1200)
	b.press("#trees input", "field")
	b.expect(`one("#trees .status").textContent`, "The largest 15 of 19,900. Show more")
	b.press("#trees .status button", kb.Enter)
	b.expect(`all(".branches button").length`, "215")
	b.expect(`all("*").length < 3000`, "true")
}
