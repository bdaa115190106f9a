package history

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/base/wording"
)

// suggestCapture writes the command that looks inside the worst instance. Its labels
// are quoted, since anyone who can name a target may choose them.
func (h *Result) suggestCapture() {
	i := slices.IndexFunc(h.Instances, func(in Instance) bool { return in.Running && in.Verdict != analyze.NoLeak })
	if i < 0 {
		return
	}
	in := h.Instances[i].Metrics
	h.CommandFor = in.Name
	_, port, _ := net.SplitHostPort(in.Address)
	switch _, portErr := strconv.ParseUint(port, 10, 16); {
	case in.Pod != "":
		h.Command = "leakhunt capture --pod " + wording.ShellWord(strings.TrimPrefix(in.Namespace+"/"+in.Pod, "/"))
		if in.Container != "" {
			h.Command += " -c " + wording.ShellWord(in.Container)
		}
	case in.Java:
		h.Command = "leakhunt capture --pid PID"
		h.note("capture", "A JVM is read by its pid: run the command on the instance's host, where `leakhunt ps` lists the pids.")
	case portErr == nil:
		// With its scheme, no address can be taken for a flag or a socket.
		h.Command = "leakhunt capture " + wording.ShellWord("http://"+in.Address)
		h.note("capture", "Metrics do not say where pprof is served: change the port in the command if it is not %s.", port)
	default:
		h.Command = "leakhunt capture --pid PID"
		h.note("capture", "The labels give no address: run the command on the instance's host, where `leakhunt ps` lists the pids.")
	}
}
