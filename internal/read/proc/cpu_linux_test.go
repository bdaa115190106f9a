package proc

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheTightestCPUQuotaCounts(t *testing.T) {
	group := func(v1 bool, files ...string) cgroup {
		c := cgroup{dir: t.TempDir(), v1: v1}
		for i := 0; i < len(files); i += 2 {
			if err := os.WriteFile(filepath.Join(c.dir, files[i]), []byte(files[i+1]+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return c
	}
	v1 := func(quota string) cgroup {
		return group(true, "cpu.cfs_quota_us", quota, "cpu.cfs_period_us", "100000")
	}
	for want, groups := range map[float64][]cgroup{
		0:    {group(false, "cpu.max", "max 100000"), group(false), v1("-1")},
		0.25: {group(false, "cpu.max", "200000 100000"), group(false, "cpu.max", "25000 100000")},
		0.5:  {v1("50000"), v1("-1")},
	} {
		if got := quotaCores(groups); got != want {
			t.Errorf("got %v cores, want %v", got, want)
		}
	}
}
