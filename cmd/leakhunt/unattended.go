package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/cli/progress"
	"github.com/leakhunt/leakhunt/internal/cli/serve"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/report"
)

// unattended keeps a watch's --report files and --listen server current.
type unattended struct {
	address string
	ascii   bool
	server  *serve.Server
	// failing is set while publishing fails, so that the log says so once.
	failing bool
}

func (u *unattended) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&u.address, "listen", "", "serve the report at / and metrics at /metrics on `ADDRESS`; a bare port is on loopback")
}

func (u *unattended) check(cmd *cobra.Command) (err error) {
	if u.ascii = terminalOptions(cmd.OutOrStdout()).ASCII; !cmd.Flags().Changed("listen") {
		return nil
	}
	if u.address, err = serve.Address(u.address); err != nil {
		return usageErrorf("--listen: %w", err)
	}
	return nil
}

func (u *unattended) start(o *capture.WatchOptions, out *output, view *progress.View) (stop func(), err error) {
	stop = func() {}
	if u.address != "" {
		if u.server, err = serve.Listen(u.address); err != nil {
			return nil, fmt.Errorf("--listen: %w", err)
		}
		stop = u.server.Close
		view.Logf("Serving the report at %[1]s and metrics at %[1]smetrics", u.server.URL())
	}
	if u.server == nil && len(out.files) == 0 {
		return stop, nil
	}
	target := o.Options
	o.Publish = func(snapshots []*snapshot.Snapshot) {
		out.follow(target, snapshots)
		err := u.publish(out, snapshots)
		if err != nil && !u.failing {
			view.Logf("%s", wording.OneLine(wording.Sentence(err.Error()+"; it will be tried again at each snapshot")))
		}
		u.failing = err != nil
	}
	return stop, nil
}

func (u *unattended) publish(out *output, snapshots []*snapshot.Snapshot) (failure error) {
	result := analyze.Analyze(snapshots, out.analysis())
	if u.server != nil {
		failure = u.server.Publish(result, snapshots) // before it has lines of source, which are not for the network
	}
	out.source().Annotate(result)
	return cmp.Or(failure, out.writeFiles(u.ascii, func(w io.Writer, options report.Options) error { return report.Write(w, result, options) }))
}

// follow makes the commands that a report suggests name a watch's latest process.
func (o *output) follow(target capture.Options, snapshots []*snapshot.Snapshot) {
	if target.PID != 0 {
		target.PID = snapshots[len(snapshots)-1].Target.PID
	}
	o.target, o.localPID = target.Target(), target.PID
}
