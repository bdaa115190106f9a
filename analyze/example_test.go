package analyze_test

import (
	"fmt"
	"time"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/profile"
)

func ExampleAnalyze() {
	// Snapshots usually come from profile.Open or profile.Read.
	stack := profile.Stack{{Function: "main.(*Bus).Subscribe"}, {Function: "main.handle"}}
	var snapshots []*profile.Snapshot
	for minute := range int64(6) {
		snapshots = append(snapshots, &profile.Snapshot{
			Time: time.Unix(60*minute, 0),
			Heap: &profile.Heap{Sites: []profile.Site{{Stack: stack, Bytes: (minute + 1) * 60 << 20}}},
		})
	}

	result := analyze.Analyze(snapshots, analyze.Options{})
	fmt.Println(result.Verdict)
	for _, s := range result.Suspects {
		fmt.Println(s.Kind, s.Confidence, s.GrowthBytesPerSecond, s.Sites[0].Stack[0].Function)
	}
	// Output:
	// leak
	// retained-listener medium 1048576 main.(*Bus).Subscribe
}
