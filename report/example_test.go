package report_test

import (
	"log"
	"os"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/profile"
	"github.com/leakhunt/leakhunt/report"
)

func ExampleWrite() {
	// A result usually comes from analyze.Analyze.
	result := &analyze.Result{
		Verdict: analyze.Leak,
		Summary: "1 suspect grew 8.0 MiB -> 40 MiB",
		Suspects: []analyze.Suspect{{
			ID: "9f2c41d7", Kind: analyze.RetainedListener, Confidence: analyze.High,
			Holder: "events.Bus.handlers", Bytes: 40 << 20, Share: 0.8,
			Advice: "Remove the callback when its task ends.",
		}},
	}
	if err := report.Write(os.Stdout, result, report.Options{Format: report.Text}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// LEAK  1 suspect grew 8.0 MiB -> 40 MiB
	//
	// 1  Retained listeners   high confidence   id 9f2c41d7
	//    held by    events.Bus.handlers
	//    size       40 MiB  ████████░░ 80%
	//    fix        Remove the callback when its task ends.
}

func ExampleWriteInspection() {
	// Snapshots usually come from profile.Open.
	snapshots := []*profile.Snapshot{{Graph: &profile.Graph{
		ReachableBytes: 4 << 20, TypedBytes: 4 << 20, Objects: 1024, Coverage: 1,
		Histogram: []profile.TypeUsage{{Type: "cart.Session", Objects: 1024, ShallowBytes: 4 << 20, RetainedBytes: 4 << 20}},
	}}}
	inspection, err := analyze.Inspect(snapshots, analyze.InspectOptions{Views: []analyze.View{analyze.ViewHistogram}})
	if err != nil {
		log.Fatal(err)
	}
	if err := report.WriteInspection(os.Stdout, inspection, report.Options{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 4.0 MiB reachable in 1,024 objects; 100% of the heap read, 100% typed
	//
	// Histogram by type
	//    objects  shallow  retained  type
	//      1,024  4.0 MiB   4.0 MiB  cart.Session
}
