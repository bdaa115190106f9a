package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// version is set by the release build.
var version string

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "leakhunt",
		Short: "Find memory leaks, their kind, and the field that holds the memory",
		Long: `Leakhunt tells you whether a running process leaks, what kind of leak it is,
which field holds the memory, which code allocated it, and what to change.

Exit status: 0 done, 1 failed, 2 wrong usage. Under --fail-on-leak or
--fail-on-growth also: 3 the condition was met, 4 no verdict was reached.`,
		Example: `  # See three real leaks found, with nothing to set up
  leakhunt repro

  # Watch a server's pprof endpoint for half a minute
  leakhunt capture localhost:6060

  # Also find the field that holds the memory (Linux)
  leakhunt capture --pid 4242

  # Confirm a fix, from a capture of each build
  leakhunt compare before after

  # Compare two heap profiles
  leakhunt diff before.pb.gz after.pb.gz`,
		Version:       fullVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newAnalyzeCommand(), newCaptureCommand(), newWatchCommand(), newDiffCommand(), newInspectCommand(),
		newCompareCommand(), newExploreCommand(), newPsCommand(), newReproCommand(), newPipelineCommand(), newManCommand(),
		newPodAgentCommand(), newHistoryCommand(),
	)
	addCompletionCommand(root)
	return root
}

// addCompletionCommand adds Cobra's own, which by itself answers an unknown
// shell with its help and status 0.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		cmd.Example = "  source <(leakhunt completion bash)"
		cmd.Args = cobra.ArbitraryArgs
		cmd.RunE = func(*cobra.Command, []string) error {
			return usageErrorf("completion needs a shell: bash, zsh, fish or powershell")
		}
	}
}

func fullVersion() string {
	module := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s (%s, %s/%s)", cmp.Or(version, module, "unknown"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newManCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "man DIR",
		Short:  "Write the man pages into DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			cmd.Root().DisableAutoGenTag = true
			return doc.GenManTree(cmd.Root(), &doc.GenManHeader{Section: "1", Source: "leakhunt", Manual: "Leakhunt Manual"}, args[0])
		},
	}
}
