package pod

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"time"

	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/read/endpoint"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// protocol must be the same on both sides. Raise it when an older agent would
// ignore something that matters, or send something else.
const protocol = 5

// A request is the one line of JSON that the agent reads. It has the credentials, which
// a cluster's audit log would keep if they were arguments.
type request struct {
	Protocol       int
	Process        wanted
	Steering       Steering
	Share          share
	Storage        storage
	CPUQuotaCores  float64
	MaxMemoryBytes int64

	URL, MetricsURL            string
	Access                     endpoint.Access
	NoGC, NoTrace, Paced       bool
	Count                      int
	LimitFactor                uint16
	Interval, Warmup, MaxPause time.Duration
}

func (v *visit) request(o capture.Options) request {
	return request{
		Protocol: protocol, Steering: v.Steering, Share: v.pod.shareOf(v.container), Storage: v.storage,
		CPUQuotaCores: v.pod.coresOf(v.container), MaxMemoryBytes: o.MaxMemoryBytes,
		Process: wanted{
			Name: v.Process, ContainerID: v.pod.statusOf(v.container.Name).ContainerID,
			SeesOthers: v.pod.Spec.HostPID || v.pod.Spec.ShareProcessNamespace,
		},
		URL: o.URL, MetricsURL: o.MetricsURL, Access: o.Access.WithEnvironment(o.URL), NoGC: o.NoGC, NoTrace: o.NoTrace, Paced: o.Paced,
		Count: o.Count, LimitFactor: o.LimitFactor, Interval: o.Interval, Warmup: o.Warmup, MaxPause: o.MaxPause,
	}
}

func (r request) options() capture.Options {
	return capture.Options{
		URL: r.URL, MetricsURL: r.MetricsURL, Access: r.Access, NoGC: r.NoGC, NoTrace: r.NoTrace, Paced: r.Paced,
		Count: r.Count, LimitFactor: r.LimitFactor, Interval: r.Interval, Warmup: r.Warmup, MaxPause: r.MaxPause,
		MayWrite: r.Storage.checkDump, CPUQuotaCores: r.CPUQuotaCores, MaxMemoryBytes: r.MaxMemoryBytes,
	}
}

// A message is a line of JSON from the agent.
type message struct {
	// Found describes the process, in the first message.
	Found string `json:",omitempty"`
	// Done, Awaiting and Step are those of [capture.Progress].
	Done           int
	Awaiting, Step string `json:",omitempty"`
	// Snapshot is from [pack].
	Snapshot []byte          `json:",omitempty"`
	Notes    []snapshot.Note `json:",omitempty"`
	// Rises are sent whenever they have changed, since the agent may be killed with the process.
	Rises []snapshot.Rise `json:",omitempty"`
	// Facts come with End.
	Facts snapfile.Facts `json:",omitzero"`
	End   *ending        `json:",omitempty"`
}

// An ending is in the last message.
type ending struct {
	// Error is empty unless the capture failed.
	Error string
	// IsObstacle is set if a port-forward may still work.
	IsObstacle bool
	// IsShortage is set if the agent left because the pod's memory ran out.
	IsShortage bool
}

// pack makes a zip of a capture with one snapshot, so that nothing leaves the pod but
// what a capture folder may hold.
func pack(s *snapshot.Snapshot) ([]byte, error) {
	dir, err := os.MkdirTemp("", "leakhunt-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	folder, err := snapfile.Create(dir)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(folder.Add(s), folder.Close()); err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	err = errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close())
	return packed.Bytes(), err
}

// unpack reads in memory, so no name that the pod chose is ever a path here.
func unpack(packed []byte, name string) (*snapshot.Snapshot, error) {
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return nil, err
	}
	snapshots, err := snapfile.NewDecoder(snapfile.Limits{}).Open(archive, name)
	if err != nil {
		return nil, err
	}
	snapshots[0].Source = name
	return snapshots[0], nil
}
