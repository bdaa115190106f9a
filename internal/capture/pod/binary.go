package pod

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
)

// archs names processors as Go and Kubernetes do.
var archs = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

// archOfUname is for a node that could not be asked.
var archOfUname = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// archOfFile returns the processor that a Linux executable is for.
func archOfFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	header, err := elf.NewFile(file)
	if err != nil || archs[header.Machine] == "" {
		return "", errors.New("it is not an executable for linux/amd64 or linux/arm64; if it is an archive, unpack it")
	}
	return archs[header.Machine], nil
}

// findBinary returns the leakhunt to send to a node, or "" if the image must bring its own.
// With no arch, it returns any that might do.
func (t Target) findBinary(arch string) (string, error) {
	if t.Binary != "" {
		found, err := archOfFile(t.Binary)
		if err == nil && arch != "" && found != arch {
			err = fmt.Errorf("it is for linux/%s, and the node is linux/%s", found, arch)
		}
		if err != nil {
			return "", fmt.Errorf("--pod-binary %s: %w", t.Binary, err)
		}
		return t.Binary, nil
	}
	if own, err := os.Executable(); err == nil {
		beside := filepath.Join(filepath.Dir(own), "leakhunt-linux-")
		for _, path := range []string{own, beside + "amd64", beside + "arm64"} {
			if found, err := archOfFile(path); err == nil && (arch == "" || found == arch) {
				return path, nil
			}
		}
	}
	if t.Image != DefaultImage {
		return "", nil
	}
	return "", noBinary(arch)
}

func noBinary(arch string) error {
	return fmt.Errorf("there is no leakhunt for linux/%[1]s here to send into the pod; take the one in the release's linux_%[1]s archive, "+
		"or build one with `CGO_ENABLED=0 GOOS=linux GOARCH=%[1]s go build ./cmd/leakhunt`, and give it with --pod-binary FILE "+
		"or keep it beside this one as leakhunt-linux-%[1]s; or give an --image that has leakhunt", cmp.Or(arch, "ARCH"))
}

// compressed reads a file as gzip, whose checksum also catches a copy that was cut short.
func compressed(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r, w := io.Pipe()
	go func() {
		defer file.Close()
		packer := gzip.NewWriter(w)
		_, err := io.Copy(packer, file)
		w.CloseWithError(errors.Join(err, packer.Close()))
	}()
	return r, nil
}
