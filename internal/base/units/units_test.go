package units

import (
	"math"
	"testing"
	"time"
)

func TestFormats(t *testing.T) {
	for want, got := range map[string]string{
		"812 B":               Bytes(812),
		"3.9 MiB":             Bytes(4089446),
		"-52 MiB":             Bytes(-52 << 20),
		"1.0 MiB":             Bytes(1<<20 - 1),
		"8.0 EiB":             Bytes(math.MaxInt64),
		"+812 B":              Change(812),
		"-1.0 KiB":            Change(-1024),
		"0 B":                 Change(0),
		"1.0 MiB -> 2.0 MiB":  Span(1<<20, 2<<20),
		"+9.0 MiB to 2.0 GiB": Span(2<<30, 2<<30+9<<20),
		"48 MiB/h":            Rate(14000),
		"11 GiB/h":            Rate(3 << 20),
		"-123,456":            Count(-123456),
		"1,234,567":           Count(1234567),
		"999":                 Count(999),
		"250 ms":              Duration(250 * time.Millisecond),
		"11 s":                Duration(11 * time.Second),
		"2.5 min":             Duration(150 * time.Second),
		"3.0 days":            Duration(72 * time.Hour),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
