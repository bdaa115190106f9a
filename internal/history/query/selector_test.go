package query

import "testing"

func TestASelectorIsOnlyLabelMatchers(t *testing.T) {
	for text, want := range map[string]string{
		`job="api"`:                     `{job="api"}`,
		` { a = 'x"\'' , b!~"\\d+", } `: `{a="x\"'",b!~"\\d+"}`,
		"a=`\\}`":                       `{a="\\}"}`,
		`{"k8s.pod"="a,b=\"c\""}`:       `{"k8s.pod"="a,b=\"c\""}`,
		``:                              "",
		`{}`:                            "",
		`job=api`:                       "",
		`up{job="api"}`:                 "",
		`{a="b"} or up{a="b"}`:          "",
		`a="b"}[1m]) or vector(1) #`:    "",
		`{__name__="up"}`:               "",
		`a=~"("`:                        "",
		`a="\d"`:                        "",
	} {
		s, err := ParseSelector(text)
		if (err == nil) != (want != "") || err == nil && s.String() != want {
			t.Errorf("%s gives %s, %v; want %s", text, s, err, want)
		}
	}
}
