// Package protobuf has google/pprof parse a profile.proto. The library allocates
// whatever a file asks for, so the file's records are counted first.
package protobuf

import (
	"bytes"
	"cmp"
	"slices"

	pprof "github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

// The field numbers that are needed for counting.
const (
	profileSample, profileLocation, profileFunction, profileString = 2, 4, 5, 6
	profileTime, profilePeriodType, profileComment, profileLast    = 9, 11, 13, 15

	sampleLocations, sampleValues, sampleLabel = 1, 2, 3
	locationLine                               = 4
	functionID                                 = 1
)

// Starts reports whether data opens with a field of profile.proto.
func Starts(data []byte) bool {
	number, kind, n := protowire.ConsumeTag(data)
	if n != 1 || number > profileLast {
		return false
	}
	if number <= profileString || number == profilePeriodType {
		return kind == protowire.BytesType
	}
	return kind == protowire.VarintType || kind == protowire.BytesType && number == profileComment
}

// Parse returns an uncompressed profile. Each of its samples has all its values
// and locations, but a line may lack a function. Samples have labels only if the
// file has the wanted one; otherwise data is changed, to hide them from the library.
func Parse(data []byte, wantedLabel string, limits bounds.Limits) (*pprof.Profile, error) {
	c, err := count(data, limits)
	if err != nil {
		return nil, err
	}
	if c.labels > 0 && !bytes.Contains(data, []byte(wantedLabel)) {
		hideLabels(data)
	}
	if c.functions > 0 && c.numberedFunctions == 0 {
		data = numberFunctions(data)
	}
	p, err := pprof.ParseUncompressed(data)
	if err != nil || len(p.SampleType) == 0 {
		return nil, bounds.ErrMalformed
	}
	// CheckValid would refuse a function with id 0, which .NET's profilers write.
	for _, s := range p.Sample {
		if len(s.Value) != len(p.SampleType) || slices.Contains(s.Location, nil) {
			return nil, bounds.ErrMalformed
		}
	}
	if len(p.Function) > 0 && p.Function[0].ID == 0 {
		linkFunctionZero(p)
	}
	return p, nil
}

// fields yields a message's fields: the content of a delimited one, or else the
// encoded number. It ends at damage, which the library then finds.
func fields(message []byte) func(func(protowire.Number, []byte) bool) {
	return func(yield func(protowire.Number, []byte) bool) {
		for len(message) > 0 {
			// The library skips a field with any number, even one that ConsumeTag refuses.
			tag, head := protowire.ConsumeVarint(message)
			number, kind := protowire.DecodeTag(tag)
			if head < 0 || kind == protowire.StartGroupType {
				return
			}
			size := protowire.ConsumeFieldValue(number, kind, message[head:])
			if size < 0 {
				return
			}
			content := message[head : head+size]
			if kind == protowire.BytesType {
				content, _ = protowire.ConsumeBytes(content)
			}
			if message = message[head+size:]; !yield(number, content) {
				return
			}
		}
	}
}

// numbers counts varints, each of which ends in a byte under 128.
func numbers(content []byte) (n int) {
	for _, b := range content {
		n += int(^b >> 7)
	}
	return n
}

// A census counts all that the library would allocate.
type census struct {
	records, labels, values, frames, deepest       int
	locations, lines, functions, numberedFunctions int
	times                                          int
}

func count(data []byte, limits bounds.Limits) (c census, _ error) {
	for number, content := range fields(data) {
		c.records++
		switch number {
		case profileSample:
			c.addSample(content)
		case profileLocation:
			c.locations++
			c.lines += occurrences(content, locationLine)
		case profileFunction:
			c.functions++
			c.numberedFunctions += min(occurrences(content, functionID), 1)
		case profileComment:
			c.records += numbers(content)
		case profileTime:
			c.times++
		}
	}
	// Go writes four values a sample; this allows twice that.
	const valuesPerRecord = 8
	err := cmp.Or(limits.Records(max(c.records, c.labels, c.values/valuesPerRecord)), limits.Depth(c.deepest),
		limits.TotalFrames(c.frames), limits.DistinctFrames(max(c.locations, c.lines, c.functions)))
	if err == nil && c.times > 1 {
		err = bounds.ErrJoined
	}
	return c, err
}

func (c *census) addSample(sample []byte) {
	depth := 0
	for number, content := range fields(sample) {
		switch number {
		case sampleLocations:
			depth += numbers(content)
		case sampleValues:
			c.values += numbers(content)
		case sampleLabel:
			c.labels++
		}
	}
	c.frames, c.deepest = c.frames+depth, max(c.deepest, depth)
}

func occurrences(message []byte, wanted protowire.Number) (n int) {
	for number := range fields(message) {
		if number == wanted {
			n++
		}
	}
	return n
}

// hideLabels gives each label a field number that the library skips. Go labels every
// sample with its size, and a map for each would double the cost of parsing.
func hideLabels(data []byte) {
	const unusedField = 15
	for number, sample := range fields(data) {
		for number == profileSample && len(sample) > 0 {
			_, _, size := protowire.ConsumeField(sample)
			if size < 0 {
				break
			}
			if sample[0] == byte(protowire.EncodeTag(sampleLabel, protowire.BytesType)) {
				sample[0] = byte(protowire.EncodeTag(unusedField, protowire.BytesType))
			}
			sample = sample[size:]
		}
	}
}

// numberFunctions is for .NET's profiler, which writes no ids and refers to
// functions by position. It appends a copy of each function with that id.
func numberFunctions(data []byte) []byte {
	out, position := slices.Clip(data), uint64(0)
	for number, function := range fields(data) {
		if number == profileFunction {
			position++
			numbered := protowire.AppendVarint(protowire.AppendTag(slices.Clip(function), functionID, protowire.VarintType), position)
			out = protowire.AppendBytes(protowire.AppendTag(out, profileFunction, protowire.BytesType), numbered)
		}
	}
	return out
}

// linkFunctionZero is for profilers that count functions from 0, which the library takes for none.
func linkFunctionZero(p *pprof.Profile) {
	for _, location := range p.Location {
		for i, line := range location.Line {
			location.Line[i].Function = cmp.Or(line.Function, p.Function[0])
		}
	}
}
