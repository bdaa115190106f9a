package snapfile

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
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

func (r *textReader) readClasses(text string) (*snapshot.Snapshot, error) {
	s := &snapshot.Snapshot{Target: snapshot.Target{Runtime: snapshot.RuntimeJVM}, Incomplete: true} // until the total is met
	before := strings.TrimSpace(r.before[max(0, len(r.before)-maxHeaderLine):])
	if match := jcmdPID.FindStringSubmatch(before); match != nil {
		s.Target.PID, _ = strconv.Atoi(match[1]) // the pattern admits no other text
	}
	_, body, _ := strings.Cut(text, "\n")
	var rows []snapshot.TypeUsage
	var bytes int64
	for line := range strings.Lines(body) {
		ended := strings.HasSuffix(line, "\n")
		line = strings.TrimSpace(line)
		if strings.Contains(line, "class name") && classesHeader.MatchString(line) {
			return nil, bounds.ErrJoined
		}
		if total := classesTotal.FindStringSubmatch(line); total != nil && s.Incomplete {
			if promised := parseNumbers(total[2:])[0]; promised != bytes {
				return nil, errTotal(bytes, promised, "bytes")
			}
			s.Incomplete = false
		}
		// A last line without its end may have lost a part of its name.
		row := classesRow.FindStringSubmatch(line)
		if row == nil || !ended || !s.Incomplete {
			continue
		}
		numbers := parseNumbers(row[1:4])
		if max(numbers[1], numbers[2]) > bounds.MaxTotal-bytes {
			return nil, bounds.ErrAbsurd
		}
		// Without a total, only the numbering shows rows that were filtered out or reordered.
		if numbers[0] != int64(len(rows)+1) {
			return nil, errRows
		}
		bytes += numbers[2]
		rows = append(rows, snapshot.TypeUsage{Type: sourceName(row[4]), Objects: numbers[1], ShallowBytes: numbers[2]})
		if err := cmp.Or(r.limits.Records(len(rows)), r.limits.Name(row[4], "")); err != nil {
			return nil, err
		}
	}
	if len(rows) == 0 {
		return nil, bounds.ErrCut
	}
	if s.Classes = sumByType(rows); s.Incomplete {
		s.Notes = cutNote("The class histogram ends before its total, so smaller classes are missing. Save all of it, without head.")
	}
	return s, nil
}

// sumByType joins the classes of one name, of which each class loader has its own. The largest come first.
func sumByType(rows []snapshot.TypeUsage) (sums []snapshot.TypeUsage) {
	index := map[string]int{}
	for _, row := range rows {
		i, ok := index[row.Type]
		if !ok {
			i, index[row.Type] = len(sums), len(sums)
			sums = append(sums, snapshot.TypeUsage{Type: strings.Clone(row.Type)})
		}
		sums[i].Objects += row.Objects
		sums[i].ShallowBytes += row.ShallowBytes
	}
	slices.SortStableFunc(sums, func(a, b snapshot.TypeUsage) int { return cmp.Compare(b.ShallowBytes, a.ShallowBytes) })
	return sums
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
