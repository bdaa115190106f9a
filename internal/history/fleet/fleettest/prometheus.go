package fleettest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
)

// An Exporter is a source of metrics.
type Exporter int

// The exporters. They may be combined.
const (
	ClientGolang Exporter = 1 << iota
	CAdvisor
)

// ErrNoPrometheus means that prometheus or promtool is not on PATH.
var ErrNoPrometheus = errors.New("this needs prometheus and promtool on PATH")

var escapeLabel = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// WriteMetrics writes what Prometheus would have scraped in Kubernetes, as OpenMetrics without its end.
func WriteMetrics(w io.Writer, processes []*Process, namespace string, from Exporter) {
	var line []byte
	for _, p := range processes {
		write := func(name, labels string, value func(Scrape) float64) {
			head := fmt.Sprintf(`%s{namespace="%s",pod="%s",%s} `, name, namespace, escapeLabel.Replace(p.Pod), labels)
			for _, s := range p.Scrapes {
				line = strconv.AppendInt(append(line[:0], head...), int64(value(s)), 10)
				line = append(strconv.AppendInt(append(line, ' '), s.Unix, 10), '\n')
				_, _ = w.Write(line) // the caller's Flush reports an error
			}
		}
		started := func(Scrape) float64 { return float64(p.Started.Unix()) }
		if from&ClientGolang != 0 {
			const released = 30 * MiB
			labels := fmt.Sprintf(`job="%s",instance="%s"`, escapeLabel.Replace(p.Service.Name), escapeLabel.Replace(p.Address))
			write("go_memstats_heap_alloc_bytes", labels, func(s Scrape) float64 { return s.HeapAlloc })
			write("go_goroutines", labels, func(s Scrape) float64 { return s.Goroutines })
			write("go_memstats_sys_bytes", labels, func(s Scrape) float64 { return s.Runtime + released })
			write("go_memstats_heap_released_bytes", labels, func(Scrape) float64 { return released })
			write("process_resident_memory_bytes", labels, func(s Scrape) float64 { return s.Resident })
			write("process_start_time_seconds", labels, started)
		}
		if from&CAdvisor != 0 {
			const node = `job="kubelet",instance="node.invalid:10250",`
			labels := fmt.Sprintf(node+`container="app",id="/kubepods/%d"`, p.Started.Unix())
			write("container_memory_rss", labels, func(s Scrape) float64 { return s.Resident - 20*MiB })
			write("container_memory_working_set_bytes", labels, func(s Scrape) float64 { return s.Resident })
			write("container_spec_memory_limit_bytes", labels, func(Scrape) float64 { return p.Service.Limit * MiB })
			// The pod's own cgroup and its sandbox are no instances.
			write("container_memory_working_set_bytes", node+`id="/kubepods"`, func(s Scrape) float64 { return s.Resident + MiB })
			write("container_memory_working_set_bytes", node+`container="POD",id="/kubepods/pause"`, func(Scrape) float64 { return MiB })
		}
	}
}

// StartPrometheus serves what write gives, on loopback, with its files in dir.
func StartPrometheus(ctx context.Context, dir string, write func(io.Writer)) (url string, stop func(), err error) {
	for _, program := range []string{"prometheus", "promtool"} {
		if _, err := exec.LookPath(program); err != nil {
			return "", nil, ErrNoPrometheus
		}
	}
	data, config := filepath.Join(dir, "data"), filepath.Join(dir, "empty.yml")
	if err := errors.Join(load(ctx, dir, data, write), os.WriteFile(config, nil, 0o600)); err != nil {
		return "", nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	address := listener.Addr().String()
	listener.Close()
	var log strings.Builder
	server := exec.CommandContext(ctx, "prometheus", "--config.file="+config, "--storage.tsdb.path="+data, "--web.listen-address="+address)
	server.Stderr = &log
	if err := server.Start(); err != nil {
		return "", nil, err
	}
	running, ended := context.WithCancel(ctx)
	gone := make(chan struct{})
	go func() {
		_ = server.Wait()
		ended()
		close(gone)
	}()
	stop = func() {
		_ = server.Process.Kill()
		<-gone
	}
	for url = "http://" + address; !isReady(url); {
		if await.Time(running, 50*time.Millisecond) != nil {
			stop()
			return "", nil, fmt.Errorf("prometheus did not start: %s", log.String())
		}
	}
	return url, stop, nil
}

func load(ctx context.Context, dir, data string, write func(io.Writer)) error {
	file, err := os.Create(filepath.Join(dir, "history.txt"))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	w := bufio.NewWriter(file)
	write(w)
	fmt.Fprintln(w, "# EOF")
	if err := errors.Join(w.Flush(), file.Close()); err != nil {
		return err
	}
	// promtool reads the whole file once for each block, so the blocks are long.
	args := []string{"tsdb", "create-blocks-from", "--max-block-duration=500h", "openmetrics", file.Name(), data}
	if out, err := exec.CommandContext(ctx, "promtool", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("promtool: %w: %s", err, out)
	}
	return nil
}

func isReady(url string) bool {
	reply, err := http.Get(url + "/-/ready")
	if err != nil {
		return false
	}
	reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}
