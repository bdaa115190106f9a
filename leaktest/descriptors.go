package leaktest

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

// descriptorsName is what [Ignore] takes for open descriptors.
const descriptorsName = "descriptors"

// openDescriptors returns zero where they cannot be listed, as on Windows.
func openDescriptors() int {
	name := "/dev/fd"
	if runtime.GOOS == "linux" {
		name = "/proc/self/fd"
	}
	folder, err := os.Open(name)
	if err != nil {
		return 0
	}
	defer folder.Close()
	numbers, _ := folder.Readdirnames(-1)
	return len(numbers)
}

// descriptorsLeft returns how many more are open than after the last count, once the other end of a
// connection has had time to close. It must come before a collection, which closes a forgotten file.
func (r *runner) descriptorsLeft() int {
	gain := openDescriptors() - r.descriptorsAfterGC
	for left := gracePolls; left > 0 && gain >= leastDescriptors; left-- {
		time.Sleep(grace / gracePolls)
		before := gain
		if gain = openDescriptors() - r.descriptorsAfterGC; gain < before {
			left = gracePolls
		}
	}
	return gain
}

// leaksDescriptors asks for a gain in each of the last two rounds, which a pool that opens many at once lacks.
func leaksDescriptors(rounds []tally) bool {
	last, both := lastGain(rounds, 1).descriptors, lastGain(rounds, 2).descriptors
	return both >= leastDescriptors && 0 < last && last < both
}

func descriptorReport(gain tally) string {
	return fmt.Sprintf("leak: %s descriptors were left open in the last %s calls\n"+
		"  fix        Close each file, socket and response body on every path. A collection closes some of them, but too late.\n"+
		"If this growth is expected, pass leaktest.Warmup or Ignore(%q).",
		units.Count(int64(gain.descriptors)), units.Count(int64(gain.calls)), descriptorsName)
}
