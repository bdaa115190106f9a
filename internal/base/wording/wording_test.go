package wording

import "testing"

func TestAPhraseBecomesASentenceAndNamesKeepTheirCase(t *testing.T) {
	for phrase, want := range map[string]string{
		"the disk is full":      "The disk is full.",
		"The disk is full.":     "The disk is full.",
		"app:6060: no reply":    "app:6060: no reply.",
		"out: the disk is full": "out: the disk is full.",
	} {
		if got := Sentence(phrase); got != want {
			t.Errorf("%q gives %q, want %q", phrase, got, want)
		}
	}
}
