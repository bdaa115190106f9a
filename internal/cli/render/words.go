package render

import "regexp"

// command matches a suggested command that ends a sentence. An argument may be
// a URL or a path, but does not end in a full stop.
//
// This is the one fact that the package reads out of prose, and it affects only layout. In
// the released API and JSON, a note or a match has its command only inside its sentence, so
// a result that a caller built or read back from JSON has nothing else to go by.
var command = regexp.MustCompile(`\bleakhunt (?:capture|watch|analyze|inspect|diff|compare)(?: [\w:/.@-]*[\w/-]| (?:'[^']*'|\\')+)+$`)

// isCommand reports whether one of the [words] is a suggested command.
func isCommand(w string) bool { return command.FindString(w) == w }

// endsInCommand reports whether the text has a suggested command at its end.
func endsInCommand(text string) bool { return command.MatchString(text) }

// quoteCommand puts backticks around the command that ends a sentence, if there is one.
func quoteCommand(text string) string { return command.ReplaceAllString(text, "`$0`") }

// word matches what should stay on one line: a command, `code`, a number with
// its unit, or else anything up to a space.
var word = regexp.MustCompile(command.String() + "|\\S*`[^`]+`\\S*|\\S*\\d (?:[KMGT]?i?B|ms|s|min|h|days)\\b\\S*|\\S+")

func words(text string) []string { return word.FindAllString(text, -1) }
