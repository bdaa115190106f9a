package proc

import (
	"math/rand/v2"
	"os"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// sampledDescriptors take a few milliseconds to look at, and give each sort's share within 3%.
const sampledDescriptors = 1024

// Descriptors counts the open descriptors by sort.
func (p *Process) Descriptors() (snapshot.Descriptors, error) {
	folder, err := os.OpenRoot(procPath(p.info.PID, "fd"))
	if err != nil {
		return snapshot.Descriptors{}, p.checked(err)
	}
	defer folder.Close()
	list, err := folder.Open(".")
	if err != nil {
		return snapshot.Descriptors{}, p.checked(err)
	}
	defer list.Close()
	numbers, err := list.Readdirnames(-1)
	if err := p.checked(err); err != nil {
		return snapshot.Descriptors{}, err
	}
	d := snapshot.Descriptors{Open: int64(len(numbers))}
	if limits, err := p.dir.Limits(); err == nil && limits.OpenFiles < noLimit {
		d.Limit = int64(limits.OpenFiles)
	}
	// Sorts often alternate, so a fixed stride could miss one.
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(numbers), func(i, j int) { numbers[i], numbers[j] = numbers[j], numbers[i] })
	sample := numbers[:min(len(numbers), sampledDescriptors)]
	for _, number := range sample {
		switch target, _ := folder.Readlink(number); { // it may have been closed since
		case strings.HasPrefix(target, "pipe:"):
			d.Pipes++
		case strings.HasPrefix(target, "socket:"):
			d.Sockets++
		case strings.HasPrefix(target, "/"):
			d.Files++
		}
	}
	for _, sort := range []*int64{&d.Pipes, &d.Sockets, &d.Files} {
		*sort = *sort * d.Open / int64(max(len(sample), 1))
	}
	return d, nil
}
