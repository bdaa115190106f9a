package main

import (
	"fmt"
	"io"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

// A sheet prints figures and counts the targets that they miss.
type sheet struct {
	out    io.Writer
	judged bool
	missed int
}

func (s *sheet) line(label, format string, args ...any) {
	fmt.Fprintf(s.out, "  %-42s%s\n", label, fmt.Sprintf(format, args...))
}

func (s *sheet) atMost(label string, value, limit float64, unit string) {
	s.target(label, value, unit, fmt.Sprintf("at most %.3g", limit), value <= limit)
}

func (s *sheet) atLeast(label string, value, limit float64) {
	s.target(label, value, "x", fmt.Sprintf("at least %.3g", limit), value >= limit)
}

func (s *sheet) target(label string, value float64, unit, goal string, met bool) {
	verdict := ""
	if s.judged {
		verdict = ": met"
		if !met {
			verdict = ": MISSED"
			s.missed++
		}
	}
	s.line("  "+label, "%-12s%s%s%s", fmt.Sprintf("%.2f%s", value, unit), goal, unit, verdict)
}

// tenfold judges the cost of ten times the work.
func (s *sheet) tenfold(small, large cost) {
	s.atMost("time, for 10x the work", ratio(large.wall, small.wall), 13, "x")
	s.atMost("peak RSS, for 10x the work", ratio(large.peakRSSBytes, small.peakRSSBytes), 11, "x")
}

func ratio[T ~int64](a, b T) float64 { return float64(a) / float64(b) }

func counted(n int, noun string) string { return units.Count(int64(n)) + " " + noun }
