package main

import (
	"testing"

	"github.com/spf13/cobra"
)

func TestAPIDWithALeadingZeroIsDecimal(t *testing.T) {
	cmd := &cobra.Command{}
	addPIDFlag(cmd, "")
	if err := cmd.Flags().Set("pid", "0100"); err != nil {
		t.Fatal(err)
	}
	if pid, err := pidOf(cmd); pid != 100 || err != nil {
		t.Errorf("got %d, %v", pid, err)
	}
}
