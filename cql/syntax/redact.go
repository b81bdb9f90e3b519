package syntax

import "regexp"

// A pattern, and not the parser, because a statement with a typing mistake holds a password all the same.
var beforeSecret = regexp.MustCompile(`(?is)\b(?:create|alter)\s+(?:role|user)\b.*?\bwith\b|\bpassword\s*[='"$]`)

// Redact cuts a statement short where a password may follow. Text passes through it on the way to a trace.
func Redact(text string) string {
	if match := beforeSecret.FindStringIndex(text); match != nil {
		return text[:match[1]] + " *****"
	}
	return text
}
