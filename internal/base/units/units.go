// Package units writes sizes, counts and durations for people, one way
// everywhere.
package units

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Bytes writes a size in binary units: "812 B", "3.9 MiB", "52 MiB".
func Bytes(n int64) string {
	value := float64(n)
	if math.Abs(value) < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	unit := 0
	for value /= 1024; math.Abs(value) >= 1023.5; value /= 1024 {
		unit++
	}
	return fmt.Sprintf("%s %ciB", short(value), "KMGTPE"[unit])
}

// Change writes a difference in size with its sign: "+52 MiB", "-812 B", "0 B".
func Change(bytes int64) string {
	if bytes > 0 {
		return "+" + Bytes(bytes)
	}
	return Bytes(bytes)
}

// Span writes a size that changed, as "6.0 MiB -> 144 MiB". Where both would read the same it gives the
// difference: "+9.0 MiB to 2.0 GiB".
func Span(fromBytes, toBytes int64) string {
	if fromBytes != toBytes && Bytes(fromBytes) == Bytes(toBytes) {
		return Change(toBytes-fromBytes) + " to " + Bytes(toBytes)
	}
	return Bytes(fromBytes) + " -> " + Bytes(toBytes)
}

// Rate writes a growth rate. It is always by the hour, so that any two compare at a glance.
func Rate(bytesPerSecond int64) string { return Bytes(bytesPerSecond*3600) + "/h" }

// Count writes a number with its thousands set apart: "12,400".
func Count(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Duration writes a time in its one most useful unit: "11 s", "2.5 min", "3.0 h".
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 90*time.Second:
		return short(d.Seconds()) + " s"
	case d < 90*time.Minute:
		return short(d.Minutes()) + " min"
	case d < 48*time.Hour:
		return short(d.Hours()) + " h"
	default:
		return short(d.Hours()/24) + " days"
	}
}

// short keeps at least two significant digits.
func short(value float64) string {
	if math.Abs(value) < 9.95 {
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 0, 64)
}
