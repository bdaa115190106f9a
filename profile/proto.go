package profile

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers of pprof's profile.proto.
const (
	profileSampleType = 1
	profileSample     = 2
	profileMapping    = 3
	profileLocation   = 4
	profileFunction   = 5
	profileString     = 6
	profileTime       = 9
	profileDuration   = 10
	profilePeriodType = 11
	profilePeriod     = 12
	profileComment    = 13

	valueTypeName, valueTypeUnit                 = 1, 2
	sampleLocations, sampleValues, sampleLabel   = 1, 2, 3
	labelKey, labelText                          = 1, 2
	mappingFile, mappingBuildID                  = 5, 6
	locationID, locationAddress, locationLine    = 1, 3, 4
	lineFunction, lineNumber                     = 1, 2
	functionID, functionName, functionSystemName = 1, 2, 3
	functionFile                                 = 4
)

var errMalformed = errors.New("the profile is cut short or damaged; save or copy it again")

// A message walks the fields of one protobuf message without allocating.
type message struct {
	rest []byte
	bad  bool

	// The current field. It has a value or, if delimited, data.
	number    protowire.Number
	delimited bool
	value     uint64
	data      []byte
}

func (m *message) next() bool {
	if len(m.rest) == 0 {
		return false
	}
	number, kind, n := protowire.ConsumeTag(m.rest)
	if n > 0 {
		m.rest = m.rest[n:]
		m.number, m.delimited, m.value, m.data = number, kind == protowire.BytesType, 0, nil
		switch kind {
		case protowire.VarintType:
			m.value, n = protowire.ConsumeVarint(m.rest)
		case protowire.BytesType:
			m.data, n = protowire.ConsumeBytes(m.rest)
		case protowire.Fixed32Type, protowire.Fixed64Type:
			n = protowire.ConsumeFieldValue(number, kind, m.rest)
		default:
			n = -1
		}
	}
	if n < 0 {
		m.bad, m.rest = true, nil
		return false
	}
	m.rest = m.rest[n:]
	return true
}

// appendNumbers appends the current field's numbers, packed or not. It stops
// once there are more than limit, for the caller to refuse.
func (m *message) appendNumbers(to []uint64, limit int) []uint64 {
	if !m.delimited && len(to) <= limit {
		return append(to, m.value)
	}
	for data := m.data; len(data) > 0 && len(to) <= limit; {
		v, n := protowire.ConsumeVarint(data)
		if n < 0 {
			m.bad = true
			break
		}
		to, data = append(to, v), data[n:]
	}
	return to
}

// scalars holds a small message's numbers by field number.
type scalars [8]uint64

// A protoFile is a profile's top level: the strings decoded, the rest indexed.
// Samples are left in place, since they may come before what they refer to.
type protoFile struct {
	data                              []byte
	strings                           []string
	sampleTypes, locations, functions [][]byte
	firstMapping, periodType          []byte
	comments                          []uint64
	samples                           int
	timeNanos, durationNanos, period  int64
	// bad is set by any reference or field that cannot be right.
	bad bool
}

func scanProto(data []byte, limits Limits) (*protoFile, error) {
	f := &protoFile{data: data}
	m := message{rest: data}
	for records := 1; m.next(); records++ {
		if err := limits.checkObjects(records); err != nil {
			return nil, err
		}
		if m.number == profileTime && f.timeNanos != 0 {
			return nil, errJoined
		}
		f.addField(&m, limits)
	}
	if m.bad || f.bad || len(f.strings) == 0 || f.strings[0] != "" || len(f.sampleTypes) == 0 {
		return nil, errMalformed
	}
	return f, limits.checkObjects(len(f.comments))
}

func (f *protoFile) addField(m *message, limits Limits) {
	f.bad = f.bad || m.number <= profileString && !m.delimited
	switch m.number {
	case profileSampleType:
		f.sampleTypes = append(f.sampleTypes, m.data)
	case profileSample:
		f.samples++
	case profileMapping:
		if f.firstMapping == nil {
			f.firstMapping = m.data
		}
	case profileLocation:
		f.locations = append(f.locations, m.data)
	case profileFunction:
		f.functions = append(f.functions, m.data)
	case profileString:
		f.strings = append(f.strings, string(m.data))
	case profileTime:
		f.timeNanos = int64(m.value)
	case profileDuration:
		f.durationNanos = int64(m.value)
	case profilePeriodType:
		f.periodType = m.data
	case profilePeriod:
		f.period = int64(m.value)
	case profileComment:
		f.comments = m.appendNumbers(f.comments, limits.Objects)
	}
}

func (f *protoFile) scalars(data []byte) (s scalars) {
	m := message{rest: data}
	for m.next() {
		if int(m.number) < len(s) {
			s[m.number] = m.value
		}
	}
	f.bad = f.bad || m.bad
	return s
}

func (f *protoFile) text(index uint64) string {
	if index >= uint64(len(f.strings)) {
		f.bad = true
		return ""
	}
	return f.strings[index]
}
