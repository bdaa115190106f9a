package gobin

import (
	"reflect"
	"testing"
)

func TestMethodsAreToldFromFunctionsAndClosures(t *testing.T) {
	for name, want := range map[string]Method{
		"a/b.(*T).Flush":         {Package: "a/b", Receiver: "T", Name: "Flush", Pointer: true},
		"a/b.T.size":             {Package: "a/b", Receiver: "T", Name: "size"},
		"main.(*T).on-fm":        {Package: "main", Receiver: "T", Name: "on", Pointer: true, Value: true},
		"a.b/c.(*Q[x/y.Z]).Push": {Package: "a.b/c", Receiver: "Q", Name: "Push", Pointer: true},
		"main.main":              {},
		"main.main.func12":       {},
		"main.(*T).run.func1":    {},
	} {
		if got, ok := ParseMethod(name); ok != (want != Method{}) || ok && got != want {
			t.Errorf("ParseMethod(%q) = %+v, %v; want %+v", name, got, ok, want)
		}
	}
}

func TestLocationsJoinThePiecesThatAdjoinOnTheStack(t *testing.T) {
	const register, frameOffset, piece = 0x50, 0x91, 0x93
	const minus24, minus16 = 0x68, 0x70
	for name, c := range map[string]struct {
		location []byte
		want     []Local
	}{
		"whole":      {[]byte{frameOffset, minus24}, []Local{{Offset: -24}}},
		"adjoining":  {[]byte{frameOffset, minus24, piece, 8, frameOffset, minus16, piece, 8}, []Local{{Offset: -24, Size: 16}}},
		"half there": {[]byte{register, piece, 8, frameOffset, minus24, piece, 8}, []Local{{Offset: -24, Within: 8, Size: 8}}},
		"register":   {[]byte{register}, nil},
		"unknown":    {[]byte{frameOffset, minus24, 0x06}, nil},
	} {
		if got := stackPieces(c.location); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: pieces = %+v, want %+v", name, got, c.want)
		}
	}
}
