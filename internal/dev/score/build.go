package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/dev/subject"
)

// A program is what a run starts.
type program interface {
	// build makes it ready, in the folder work, and returns its command line.
	build(ctx context.Context, work string) ([]string, error)
}

// buildAll returns each run's command line, by the run's name. Every program is
// built before the first is watched, so that the compiler disturbs no run.
func buildAll(ctx context.Context, runs []run, work string) (map[string][]string, error) {
	commands := map[string][]string{}
	for _, r := range runs {
		command, err := r.program.build(ctx, work)
		if err != nil {
			return nil, err
		}
		command = append(command, r.args...)
		if r.around != "" {
			command = []string{"sh", "-c", strings.ReplaceAll(r.around, "{program}", shellWords(command))}
		}
		commands[r.name] = command
	}
	return commands, nil
}

func shellWords(words []string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, wording.ShellWord(word))
	}
	return strings.Join(quoted, " ")
}

type goProgram struct {
	dir, tags          string
	stripped, upgraded bool
}

// variant returns the flags for go build, and a folder for the programs that are built with them.
func (p goProgram) variant() (flags []string, folder string) {
	folder = "go"
	if p.stripped {
		flags, folder = append(flags, "-ldflags=-s -w"), folder+"-stripped"
	}
	if p.tags != "" {
		flags = append(flags, "-tags="+p.tags)
	}
	if p.upgraded {
		flags, folder = append(flags, "-modfile="+fixedMod), folder+"-upgraded"
	}
	return flags, folder
}

func (p goProgram) build(ctx context.Context, work string) ([]string, error) {
	flags, folder := p.variant()
	binary := filepath.Join(work, folder, filepath.Base(p.dir))
	if exists(binary) {
		return []string{binary}, nil
	}
	return []string{binary}, subject.Build(ctx, p.dir, binary, flags...)
}

type javaProgram struct {
	dir              string
	sources, command []string
}

func (p javaProgram) build(ctx context.Context, work string) ([]string, error) {
	classes := filepath.Join(work, "java", p.command[0])
	command := append([]string{"java", "-Xmx512m", "-cp", classes}, p.command...)
	if exists(classes) {
		return command, nil
	}
	args := []string{"-d", classes, filepath.Join(p.dir, "..", "Steps.java")}
	for _, source := range p.sources {
		args = append(args, filepath.Join(p.dir, source))
	}
	return command, subject.Run(ctx, "javac", args...)
}

// A server is started and kept under load by its driver. Packages are conda-forge's, as NAME=VERSION.
type server struct {
	driver   string
	packages []string
}

// serverLife covers the longest wait and capture.
const serverLife = 15 * time.Minute

func (s server) build(ctx context.Context, work string) ([]string, error) {
	return subject.Driver(ctx, s.driver, s.packages, work, serverLife)
}

// A folder has nothing to build. The row's "around" says what to do in it.
type folder string

func (f folder) build(context.Context, string) ([]string, error) {
	_, err := os.Stat(string(f))
	return []string{string(f)}, err
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
