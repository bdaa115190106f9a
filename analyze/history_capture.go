package analyze

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// suggestCapture writes the commands that look inside the worst instance.
func (h *History) suggestCapture() {
	i := slices.IndexFunc(h.Instances, func(in Instance) bool { return in.Running && in.Verdict != NoLeak })
	if i < 0 {
		return
	}
	in := h.Instances[i].Metrics
	h.CommandsFor = in.Name
	_, port, _ := net.SplitHostPort(in.Address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		port = ""
	}
	switch {
	case in.Pod != "":
		forward := "kubectl port-forward "
		if in.Namespace != "" {
			forward += "-n " + shellWord(in.Namespace) + " "
		}
		h.Commands = []string{forward + shellWord("pod/"+in.Pod) + " 6060:" + cmp.Or(port, "6060"), "leakhunt capture localhost:6060"}
	case port != "":
		// With its scheme, no address can be taken for a flag or a socket.
		h.Commands = []string{"leakhunt capture " + shellWord("http://"+in.Address)}
	default:
		h.Commands = []string{"leakhunt capture --pid PID"}
		h.note("capture", "The labels give no address: run the command on the instance's host, where `leakhunt ps` lists the pids.")
		return
	}
	h.note("capture", "Metrics do not say where pprof is served: change the port in the command if it is not %s.", cmp.Or(port, "6060"))
}

var plainShellWord = regexp.MustCompile(`^[\w.:/-]+$`)

// shellWord quotes a label's value, which anyone who can name a target may choose.
func shellWord(text string) string {
	if plainShellWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
