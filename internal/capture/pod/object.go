package pod

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A podObject is what is needed of a pod, as `kubectl get` prints it.
type podObject struct {
	Metadata struct {
		Namespace, UID    string
		Annotations       map[string]string
		DeletionTimestamp string
	}
	Spec struct {
		NodeName                                    string
		NodeSelector                                map[string]string
		OS                                          struct{ Name string }
		Containers, InitContainers                  []container
		Resources                                   resources
		Volumes                                     []volume
		HostNetwork, HostPID, ShareProcessNamespace bool
		SecurityContext                             struct {
			RunAsUser    int64
			RunAsNonRoot bool
		}
	}
	Status struct {
		Phase, Reason                                                        string
		ContainerStatuses, InitContainerStatuses, EphemeralContainerStatuses []containerStatus
	}
}

type container struct {
	Name      string
	Resources resources
	// RestartPolicy is "Always" for an init container that stays on as a sidecar.
	RestartPolicy string
	Ports         []port
	VolumeMounts  []struct{ Name, MountPath string }
}

type port struct {
	Name, Protocol string
	ContainerPort  int
}

type resources struct {
	Limits, Requests struct {
		Memory, CPU quantity
		Storage     quantity `json:"ephemeral-storage"`
	}
}

type volume struct {
	Name     string
	EmptyDir *struct {
		// Medium is empty for the node's disk.
		Medium    string
		SizeLimit quantity
	}
}

type containerStatus struct {
	// ContainerID is "RUNTIME://ID". A restart changes it.
	Name, ContainerID string
	State, LastState  containerState
}

// A containerState has at most one field set.
type containerState struct {
	Running    *struct{}
	Waiting    *struct{ Reason, Message string }
	Terminated *struct {
		Reason, Message string
		ExitCode        int
	}
}

func (s containerState) String() string {
	switch {
	case s.Running != nil:
		return "running"
	case s.Waiting != nil:
		return strings.TrimSuffix(s.Waiting.Reason+": "+s.Waiting.Message, ": ")
	case s.Terminated != nil:
		return fmt.Sprintf("%s, exit status %d", s.Terminated.Reason, s.Terminated.ExitCode)
	}
	return "not started"
}

// lasting returns the containers that run for as long as the pod does.
func (p *podObject) lasting() []container {
	sidecars := slices.DeleteFunc(slices.Clone(p.Spec.InitContainers), func(c container) bool { return c.RestartPolicy != "Always" })
	return slices.Concat(p.Spec.Containers, sidecars)
}

// statusOf is empty for a container that the kubelet has not reported on.
func (p *podObject) statusOf(name string) containerStatus {
	for _, s := range slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses, p.Status.EphemeralContainerStatuses) {
		if s.Name == name {
			return s
		}
	}
	return containerStatus{}
}

// runningContainer finds the container of that name, or the only likely one. It does not
// take the first of several, as kubectl would: a healthy proxy's verdict would mislead.
// Its errors follow the pod's name.
func (p *podObject) runningContainer(name string) (container, error) {
	name = cmp.Or(name, p.Metadata.Annotations["kubectl.kubernetes.io/default-container"])
	if name == "" && len(p.Spec.Containers) == 1 {
		name = p.Spec.Containers[0].Name
	}
	var names []string
	for _, c := range p.lasting() {
		if c.Name != name {
			names = append(names, c.Name)
		} else if state := p.statusOf(name).State; state.Running == nil {
			return c, fmt.Errorf("is %s, and its container %s is not running (%s); try again once it is, or take another replica", p.Status.Phase, name, state)
		} else {
			return c, nil
		}
	}
	if name == "" {
		return container{}, fmt.Errorf("has several containers; choose with -c from %s", strings.Join(names, ", "))
	}
	return container{}, fmt.Errorf("has no container %q; choose with -c from %s", name, strings.Join(names, ", "))
}

func (p *podObject) isWindows() bool {
	return cmp.Or(p.Spec.OS.Name, p.Spec.NodeSelector["kubernetes.io/os"]) == "windows"
}

// imposesUser reports whether a new container would be kept from running as root, without
// which SYS_PTRACE has no effect.
func (p *podObject) imposesUser() bool {
	return p.Spec.SecurityContext.RunAsNonRoot || p.Spec.SecurityContext.RunAsUser != 0
}

// pprofPort guesses from the ports that a container declares. It is zero if a guess could
// reach another container of the pod, or of the node, on the network that they share.
func (p *podObject) pprofPort(c container) int {
	const usual = 6060
	ports := slices.DeleteFunc(slices.Clone(c.Ports), func(p port) bool { return cmp.Or(p.Protocol, "TCP") != "TCP" })
	named := slices.IndexFunc(ports, func(p port) bool { return strings.Contains(p.Name, "pprof") })
	switch {
	case named >= 0:
		return ports[named].ContainerPort
	case slices.ContainsFunc(ports, func(p port) bool { return p.ContainerPort == usual }):
		return usual
	case len(ports) == 1:
		return ports[0].ContainerPort
	case len(p.lasting()) == 1 && !p.Spec.HostNetwork:
		return usual
	}
	return 0
}
