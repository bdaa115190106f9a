package spark

import (
	"slices"
	"testing"
)

func TestALongSeriesKeepsItsEndsAndACommonScale(t *testing.T) {
	if got := Line([]int64{0, 9, 40, 9, 70}, 0, 3); got != "▁▅█" {
		t.Errorf("got %s", got)
	}
	if got := Line([]int64{10, 10}, 70, 3); got != "▂▂" {
		t.Errorf("got %s", got)
	}
}

func TestAChartStacksItsRows(t *testing.T) {
	if got, want := Chart([]int64{0, 4, 12, 16}, 16, 4, 2), []string{"  ▄█", " ▄██"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
