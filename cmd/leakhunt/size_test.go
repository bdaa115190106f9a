package main

import "testing"

func TestSizesAreReadOrRefused(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "512": 512, "20MiB": 20 << 20, "1.5 GB": 1.5e9, "10mb": 1e7, "64Mi": 64 << 20, "": -1, "-1MB": -1, "1,5GB": -1, "10%": -1} {
		size := sizeFlag{bytes: -1}
		if err := size.Set(text); size.bytes != want || (err != nil) != (want < 0) {
			t.Errorf("%q gave %d, %v; want %d", text, size.bytes, err, want)
		}
	}
}
