// Each errand adds itself as a hook to the process-wide logger, to count its own
// errors, and stays there. The twin gives each errand a logger of its own.
package main

import (
	"io"

	"github.com/sirupsen/logrus"

	"fieldcases/harness"
)

type errand struct {
	papers []byte
	faults int
}

func newErrand() *errand {
	return &errand{papers: harness.Fill(make([]byte, 12<<10))}
}

func (e *errand) Levels() []logrus.Level {
	return []logrus.Level{logrus.ErrorLevel, logrus.WarnLevel}
}

func (e *errand) Fire(*logrus.Entry) error {
	e.faults++
	return nil
}

func attend(n int) {
	log := logrus.StandardLogger()
	if harness.Fixed {
		log = logrus.New()
	}
	log.SetOutput(io.Discard)
	log.AddHook(newErrand())
	if n%200 == 0 {
		log.Warn("nobody home")
	}
}

func main() {
	harness.Init()
	harness.Run(250, attend)
}
