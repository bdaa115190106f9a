package gobin

import "strings"

// MaxArguments returns how many registers a function's arguments can take at most, and
// reports whether that is known. It counts them as a traceback would print them.
func (f Func) MaxArguments() (int, bool) {
	// These are internal/abi's TraceArgs constants. Any other byte is an offset, and a size follows.
	const end, open, shut, more, far = 0xff, 0xfe, 0xfd, 0xfc, 0xfb
	table := f.data(dataArgParts)
	if table == 0 {
		return 0, f.Valid() && f.field(recordArgBytes) == 0 && strings.HasSuffix(f.Calls(f.Start)[0].File, ".go")
	}
	count := 0
	if strings.Contains(f.Name(), "[") { // a generic function's dictionary is left out
		count++
	}
	parts := f.binary.from(table)
	for i := 0; i < len(parts) && parts[i] != more; i++ {
		switch parts[i] {
		case end:
			return count, true
		case open, shut:
		case far:
			count++
		default:
			count, i = count+1, i+1
		}
	}
	return 0, false
}
