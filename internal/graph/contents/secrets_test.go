package contents

import (
	"slices"
	"strings"
	"testing"
)

func TestCredentialsAreHiddenAndWhatSaysWhoseTheyAreIsNot(t *testing.T) {
	text := func(name, s string) Value { return Value{Name: name, Kind: String, Text: s, Object: NoObject} }
	of := func(kind Kind, name string, parts ...Value) Value {
		return Value{Name: name, Kind: kind, Parts: slices.Values(parts), Object: NoObject}
	}
	header := func(name, s string) Value {
		return of(Entry, "[0]", text("key", name), of(List, "value", text("[0]", s)))
	}
	member := of(Record, "",
		text("password", "s3cret"), text("apiKey", "s3cret"), text("key", "shown-1"), text("tokenType", "shown-2"),
		of(List, "Header", header("X-Vault-Token", "s3cret"), header("User-Agent", "shown-3")),
		of(Record, "field", text("Name", "authorization"), text("Value", "s3cret")),
		of(Record, "token", text("Role", "shown-4"), text("Raw", "s3cret")),
		text("buf", "GET /shown-5?access_token=s3cret&a=shown-6 HTTP/1.1\r\nCookie: a=s3cret; b=s3cret\r\nHost: shown-7\r\n"),
		text("dsn", "postgres://shown-8:s3cret@db/x"), text("line", "Bearer s3cret-s3cret"), text("line", "shown-9=s3cret0123456789ab"),
	)
	var all string
	new(Walker).Walk(MarkSecrets(member), Bounds{Values: 100, Elements: 10}, func(p Part) { all += p.Hidden().Text + "\n" })
	if strings.Contains(all, "s3cret") || strings.Count(all, "shown-") != 9 {
		t.Errorf("got:\n%s", all)
	}
}
