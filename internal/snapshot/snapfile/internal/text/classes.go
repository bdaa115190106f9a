package text

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

// jmap -histo and jcmd GC.class_histogram write a header, numbered rows and a
// total. The second form of the header is OpenJ9's.
var (
	classesHeader = regexp.MustCompile(`num\s+(#instances\s+#bytes|object count\s+total size)\s+class name( \(module\))?$`)
	classesRow    = regexp.MustCompile(`^(\d+):?\s+(\d+)\s+(\d+)\s+(\S+)`)
	classesTotal  = regexp.MustCompile(`^Total\s+(\d+)\s+(\d+)`)
	// jcmd writes the process's id on the line before.
	jcmdPID = regexp.MustCompile(`(?:^|\s)(\d{1,9}):$`)
)

func (r *reader) readClasses(text string) error {
	r.Kind, r.Cut = Classes, true
	before := strings.TrimSpace(r.before[max(0, len(r.before)-maxHeaderLine):])
	if match := jcmdPID.FindStringSubmatch(before); match != nil {
		r.PID, _ = strconv.Atoi(match[1]) // the pattern admits no other text
	}
	_, body, _ := strings.Cut(text, "\n")
	var bytes int64
	for line := range strings.Lines(body) {
		ended := strings.HasSuffix(line, "\n")
		line = strings.TrimSpace(line)
		if strings.Contains(line, "class name") && classesHeader.MatchString(line) {
			return bounds.ErrJoined
		}
		if total := classesTotal.FindStringSubmatch(line); total != nil && r.Cut {
			if promised := parseNumbers(total[2:])[0]; promised != bytes {
				return errTotal(bytes, promised, "bytes")
			}
			r.Cut = false
		}
		// A last line without its end may have lost a part of its name.
		row := classesRow.FindStringSubmatch(line)
		if row == nil || !ended || !r.Cut {
			continue
		}
		numbers := parseNumbers(row[1:4])
		if max(numbers[1], numbers[2]) > bounds.MaxTotal-bytes {
			return bounds.ErrAbsurd
		}
		// Without a total, only the numbering shows rows that were filtered out or reordered.
		if numbers[0] != int64(len(r.Classes)+1) {
			return errRows
		}
		bytes += numbers[2]
		r.Classes = append(r.Classes, snapshot.TypeUsage{Type: sourceName(row[4]), Objects: numbers[1], ShallowBytes: numbers[2]})
		if err := cmp.Or(r.limits.Records(len(r.Classes)), r.limits.Name(row[4], "")); err != nil {
			return err
		}
	}
	if len(r.Classes) == 0 {
		return bounds.ErrCut
	}
	return nil
}

var errRows = errors.New("rows of this class histogram are missing or out of order; save it again, without grep or sort")

var primitives = map[string]string{
	"B": "byte", "C": "char", "D": "double", "F": "float", "I": "int", "J": "long", "S": "short", "Z": "boolean",
}

// sourceName turns "[[B" into "byte[][]", and "[Ljava.lang.String;" into
// "java.lang.String[]". A lambda's class loses its address, which differs in every run.
func sourceName(name string) string {
	element := strings.TrimLeft(name, "[")
	dimensions := len(name) - len(element)
	if dimensions > 0 {
		element = cmp.Or(primitives[element], strings.TrimSuffix(strings.TrimPrefix(element, "L"), ";"))
	}
	element, _, _ = strings.Cut(element, "/0x")
	return element + strings.Repeat("[]", dimensions)
}
