package contents

import (
	"regexp"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
)

// HiddenText stands for a credential.
const HiddenText = "(hidden)"

var (
	// The last word of a name says what it is: a tokenType is no token.
	secretNouns = symbol.NewVocabulary("cookie authorization token secret password passwd passphrase credential apikey jwt csrf sid sessionid")
	keyNouns    = symbol.NewVocabulary("key id")
	// secretKeys make a key or an id a credential.
	secretKeys = symbol.NewVocabulary("api private secret access signing encryption session auth master")
	// labelFields and valueFields make a record a pair, as a header or a cookie is.
	labelFields = symbol.NewVocabulary("key name")
	valueFields = symbol.NewVocabulary("value values val raw")
)

func isSecretName(name string) bool {
	const longestName = 64 // a longer key is data, and not worth taking apart
	return len(name) <= longestName && (secretNouns.Ends(name) || keyNouns.Ends(name) && secretKeys.In(name))
}

// MarkSecrets sets Secret in a value and its parts, wherever a field's name or a map's key says that
// the text is a credential.
func MarkSecrets(v Value) Value {
	v.Secret = v.Secret || isSecretName(v.Name)
	parts := v.Parts
	if parts == nil {
		return v
	}
	v.Parts = func(yield func(Value) bool) {
		hidesValue := v.Secret || v.Kind == Record && isSecretName(symbol.Local(v.Type))
		for part := range parts {
			hidesValue = hidesValue || part.Kind == String && labelFields.Is(part.Name) && isSecretName(part.Text)
			// A record's other fields, such as a token's role, say whose it is.
			part.Secret = part.Secret || v.Secret && v.Kind == List || hidesValue && valueFields.Is(part.Name)
			if !yield(MarkSecrets(part)) {
				return
			}
		}
	}
	return v
}

// secretsInText match a credential within a longer text, such as a raw request. Their first group stays.
var secretsInText = []*regexp.Regexp{
	regexp.MustCompile(`(?i)((?:cookie|authorization)"?: *)[^\r\n]+`),
	regexp.MustCompile(`(?i)((?:token|secret|passw(?:or)?d|(?:api|access|private)[-_]?key|signature)"? *[:=] *"?)[^\s"&;]+`),
	regexp.MustCompile(`^((?:Bearer|Basic|token) )\S{8,}$`),
	regexp.MustCompile(`(://[^/:@\s]*:)[^/@\s]+@`),
	regexp.MustCompile(`()\beyJ[\w-]{8,}\.[\w.-]+`), // a JSON web token
	regexp.MustCompile(`(?s)(PRIVATE KEY-----).+`),
	regexp.MustCompile(`((?:^|; )[\w.-]+=)[\w%+/=-]{16,}`), // a cookie, away from its header's name
}

// Hidden returns a marked value without the credentials in its Text.
func (v Value) Hidden() Value {
	const shortest = 8 // no pattern matches less than this
	switch {
	case v.Secret && v.Parts == nil && !v.IsZero() && v.Text != "true":
		v.Text, v.Cut = HiddenText, false
	case v.Kind == String && len(v.Text) >= shortest:
		for _, pattern := range secretsInText {
			v.Text = pattern.ReplaceAllString(v.Text, "${1}"+HiddenText)
		}
	}
	return v
}
