package locale

import "testing"

func TestTheFirstVariableThatIsSetDecides(t *testing.T) {
	for _, c := range []struct {
		all, ctype, lang string
		want             bool
	}{
		{"", "", "en_US.UTF-8", false},
		{"", "C.utf8", "C", false},
		{"", "UTF-8", "", false},
		{"C", "C.UTF-8", "C.UTF-8", true},
		{"", "", "de_DE.ISO-8859-1", true},
	} {
		t.Setenv("LC_ALL", c.all)
		t.Setenv("LC_CTYPE", c.ctype)
		t.Setenv("LANG", c.lang)
		if got := NeedsASCII(); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestDrawingsKeepTheirWidthAndNamesTheirMeaning(t *testing.T) {
	if got, want := ASCII("├ ██░ ▁▄█ main.größe…"), `+ ##. _-# main.gr\u00f6\u00dfe...`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
