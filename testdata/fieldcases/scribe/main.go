// Records are encoded into a bytes.Buffer that is flushed when the input goes
// quiet, which it never does: one object that doubles in ever rarer steps.
// The twin also flushes at 256 KiB.
package main

import (
	"bytes"
	"encoding/gob"
	"io"
	"time"

	"fieldcases/harness"
)

type minute struct {
	Serial int
	Words  []byte
}

type scribe struct {
	scroll bytes.Buffer
	quill  *gob.Encoder
	shelf  io.Writer
	last   time.Time
}

func (s *scribe) note(n int) {
	if time.Since(s.last) > time.Minute || harness.Fixed && s.scroll.Len() >= 256<<10 {
		s.Flush()
	}
	s.last = time.Now()
	harness.Check(s.quill.Encode(minute{Serial: n, Words: harness.Fill(make([]byte, 8<<10))}))
}

func (s *scribe) Flush() { harness.Must(s.scroll.WriteTo(s.shelf)) }

func main() {
	harness.Init()
	s := &scribe{shelf: io.Discard}
	s.quill = gob.NewEncoder(&s.scroll)
	harness.Run(400, s.note)
}
