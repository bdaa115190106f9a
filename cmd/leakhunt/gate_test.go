package main

import (
	"errors"
	"testing"

	"github.com/leakhunt/leakhunt/analyze"
)

func TestAGatePassesOnlyWhatWasDecided(t *testing.T) {
	leak, growth := gate{onLeak: true}, gate{onGrowth: sizeFlag{100, true}}
	both := gate{true, growth.onGrowth}
	result := func(v analyze.Verdict, bytes *int64, suspects ...analyze.Suspect) *analyze.Result {
		return &analyze.Result{Verdict: v, GrowthBytes: bytes, Suspects: suspects}
	}
	small, large := new(int64(100)), new(int64(101))
	for name, c := range map[string]struct {
		gate   gate
		result *analyze.Result
		want   int
	}{
		"no gate":                      {gate{}, result(analyze.Leak, large), statusDone},
		"leak":                         {leak, result(analyze.Leak, nil), statusGateMet},
		"no leak":                      {leak, result(analyze.NoLeak, large), statusDone},
		"inconclusive":                 {leak, result(analyze.Inconclusive, small), statusNoVerdict},
		"growth at the size":           {growth, result(analyze.Inconclusive, small), statusDone},
		"growth over the size":         {growth, result(analyze.NoLeak, large), statusGateMet},
		"growth unknown":               {growth, result(analyze.Inconclusive, nil), statusNoVerdict},
		"growth ignored":               {growth, result(analyze.NoLeak, large, analyze.Suspect{Ignored: true, GrowthBytes: 1}), statusDone},
		"growth of another suspect":    {growth, result(analyze.Leak, large, analyze.Suspect{GrowthBytes: 1}), statusGateMet},
		"one met and one undecided":    {both, result(analyze.Inconclusive, large), statusGateMet},
		"one passed and one undecided": {both, result(analyze.Inconclusive, small), statusNoVerdict},
	} {
		got, _ := errors.AsType[statusError](c.gate.judge(c.result))
		if got.status != c.want {
			t.Errorf("%s: status %d, want %d", name, got.status, c.want)
		}
	}
}

func TestSizesAreReadOrRefused(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "512": 512, "20MiB": 20 << 20, "1.5 GB": 1.5e9, "10mb": 1e7, "64Mi": 64 << 20, "": -1, "-1MB": -1, "1,5GB": -1, "10%": -1} {
		size := sizeFlag{bytes: -1}
		if err := size.Set(text); size.bytes != want || (err != nil) != (want < 0) {
			t.Errorf("%q gave %d, %v; want %d", text, size.bytes, err, want)
		}
	}
}
