package snapfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

func TestGoHeapTextKeepsItsNamesAndMemStats(t *testing.T) {
	s := mustRead(t, goHeapText)
	wantEqual(t, bytesByStack(s.Heap), map[string]int64{
		"main.(*Cache).Put /my src/cache.go:12 < main.serve C:/src/main.go:40": 2 << 20,
		"main.load /src/main.go:7": 1 << 20,
	})
	wantEqual(t, s.Heap.Sites[1].AllocatedBytes, 1<<20+64)
	wantEqual(t, s.Memory, snapshot.Memory{
		HeapAllocBytes: 4e6, HeapSysBytes: 12e6, HeapReleasedBytes: 1e6, StackBytes: 3e5, SysBytes: 20e6, TotalAllocBytes: 9e6,
	})
}

func TestAGoroutineDumpIsGroupedWithoutArgumentsOrLabels(t *testing.T) {
	s := mustRead(t, goroutineDumpText)
	push := snapshot.Stack{{Function: "main.(*Queue).Push", File: "/src/queue.go", Line: 9}, {Function: "main.produce", File: "/src/main.go", Line: 20}}
	wantEqual(t, s, &snapshot.Snapshot{
		Source:           "in",
		Goroutines:       []snapshot.GoroutineGroup{{Stack: snapshot.Stack{{Function: "main.main", File: "/src/main.go", Line: 7}}, Count: 1, State: snapshot.StateOther}, {Stack: push, Count: 2, State: snapshot.StateSend}},
		LeakedGoroutines: []snapshot.GoroutineGroup{{Stack: push, Count: 1, State: snapshot.StateSend}},
	})
}

func TestJemallocIsScaledAndNamedWhereItCanBe(t *testing.T) {
	// 1 MiB / (1 - e^-2), and two 16-byte samples that each stand for a period.
	const large, small = 1212696, 1048592
	bare := mustRead(t, jemallocText)
	wantEqual(t, bytesByStack(bare.Heap), map[string]int64{"0x401000 :0 < 0x402000 :0": large, "0x403000 :0 < 0x402000 :0": small})
	wantEqual(t, bare.Target.Program, "store")
	wantEqual(t, bare.Notes[0].Code, "no-symbols")

	named := mustRead(t, jemallocSymbols+strings.ReplaceAll(jemallocText, "@", "@ 0x400101"))
	wantEqual(t, bytesByStack(named.Heap), map[string]int64{
		"Arena::Grow :0 < Table::Insert :0 < main :0": large, "Iter::operator-- :0 < main :0": small,
	})
	wantEqual(t, named.Notes, nil)
}

func TestLegacyTextIsReadAsPprofReadsIt(t *testing.T) {
	for _, text := range []string{tcmallocText, javaText} {
		wantEqual(t, bytesByStack(mustRead(t, text).Heap), referenceBytesByStack(t, []byte(text)))
	}
}

func eachLine(text string, change func(i int, line string) string) string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = change(i, line)
	}
	return strings.Join(lines, "\n") + "\n"
}

func TestTextGivesTheSameResultHoweverItWasSaved(t *testing.T) {
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	around := func(before, after string) func(string) string {
		return func(s string) string {
			return eachLine(s, func(_ int, line string) string { return before + line + after })
		}
	}
	forms := map[string]func(string) string{
		"CRLF":       crlf,
		"CR CR LF":   func(s string) string { return strings.ReplaceAll(s, "\n", "\r\r\n") },
		"CR":         func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"BOM":        func(s string) string { return "\ufeff" + s },
		"PowerShell": func(s string) string { return string(wide("\ufeff"+crlf(s), false)) },
		"UTF-16BE":   func(s string) string { return string(wide("\ufeff"+s, true)) },
		"curl -i": func(s string) string {
			return "HTTP/1.1 302 Found\r\nLocation: /x\r\n\r\nHTTP/2 200\r\nA: b\r\n\r\n" + s
		},
		"nc":                chunkedReply,
		"curl -i of chunks": func(s string) string { return chunkedHead + s },
		"log lines before": func(s string) string {
			return "Defaulted container \"app\"\n2026/01/02 dumping goroutine stacks\n\n" + s
		},
		"logged as one":    func(s string) string { return "2026/01/02 15:04:05 dump: " + s },
		"fenced":           func(s string) string { return "```\n" + s + "```\n" },
		"prompt after":     func(s string) string { return s + "me@host:~$ " },
		"no final newline": func(s string) string { return strings.TrimRight(s, "\n") },
		"tabs as spaces":   func(s string) string { return strings.ReplaceAll(s, "\t", "    ") },
		"no-break spaces":  func(s string) string { return strings.ReplaceAll(s, " ", "\u00a0") },
		"trailing spaces":  around("", "  "),
		"indented":         around("    ", ""),
		"quoted":           around("> ", ""),
		"coloured":         around("\x1b[1;32m", "\x1b[0m"),
		"with a title":     around("\x1b]0;app\a\x1b]8;;file:///app\x1b\\\x1b(B", "\x1b[K\x1b]0;no end"),
		"double spaced":    around("", "\n"),
		"timestamps": func(s string) string {
			return eachLine(s, func(i int, line string) string { return fmt.Sprintf("2026-01-02T15:04:05.%dZ app[7]: %s", 97*i, line) })
		},
		"gzipped": func(s string) string { return string(gzipped([]byte(s))) },
	}
	for sample, text := range textSamples {
		for form, save := range forms {
			t.Run(sample+"/"+form, func(t *testing.T) { wantEqual(t, mustRead(t, save(text)), mustRead(t, text)) })
		}
	}
}

func TestCutTextIsNeverReadAsASmallerHeap(t *testing.T) {
	for _, text := range []string{goHeapText, tcmallocText, javaText} {
		whole := mustRead(t, text)
		for n := range len(text) {
			s, err := Read(strings.NewReader(text[:n]), "in", Limits{})
			if err == nil && (s.Heap.InUseBytes() != whole.Heap.InUseBytes() || s.Memory != whole.Memory && s.Memory != snapshot.Memory{}) {
				t.Fatalf("cut after %q gives %d bytes and %+v", text[:n], s.Heap.InUseBytes(), s.Memory)
			}
		}
	}
}

func TestACutGoroutineDumpSaysSo(t *testing.T) {
	for _, end := range []string{"(leaked)]:\n", "0x4})\n", "goroutine 8 gp"} {
		s := mustRead(t, goroutineDumpText[:strings.Index(goroutineDumpText, end)+len(end)])
		wantEqual(t, len(s.Notes), 1)
		wantEqual(t, s.Goroutines[1].Count, 1)
	}
}

const classesText = `4242:
 num     #instances         #bytes  class name (module)
-------------------------------------------------------
   1:            10           4000  [B (java.base@17.0.2)
   2:             5            200  [[Ljava.lang.String; (java.base@17.0.2)
   3:             4             96  com.shop.Cart
   4:             1             24  com.shop.Cart
Total            20           4320
`

func TestAClassHistogramIsReadByName(t *testing.T) {
	wantEqual(t, mustRead(t, classesText), &snapshot.Snapshot{Source: "in", Target: snapshot.Target{Runtime: snapshot.RuntimeJVM, PID: 4242}, Classes: []snapshot.TypeUsage{
		{Type: "byte[]", Objects: 10, ShallowBytes: 4000}, {Type: "java.lang.String[][]", Objects: 5, ShallowBytes: 200},
		{Type: "com.shop.Cart", Objects: 5, ShallowBytes: 120},
	}})
	head, _, _ := strings.Cut(classesText, "   3:")
	wantEqual(t, mustRead(t, head).Incomplete, true)
	_, err := Read(strings.NewReader(classesText+classesText), "in", Limits{})
	wantError(t, err, "joined")
}
