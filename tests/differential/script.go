package differential

import (
	"fmt"
	"strings"
)

// script prints steps in the format of tests/script. Its -rewrite flag fills in the answers.
func script(steps []step) string {
	var text strings.Builder
	var open string
	for _, s := range steps {
		if s.action == awaitIndexes {
			continue // a script does that after each block
		}
		command := s.command()
		if command != open && open != "" {
			text.WriteString("----\n\n")
		}
		if command != open {
			text.WriteString(command + "\n")
		}
		if open = command; s.cql != nil {
			text.WriteString(s.cql.scripted() + ";\n")
		}
	}
	return text.String() + "----\n"
}

func (s step) command() string {
	switch {
	case s.action == flush:
		return "flush"
	case s.action == restart:
		return "restart"
	case s.action == awaitExpiry:
		return "expire"
	case s.action == read && s.pageSize != wholePage:
		return fmt.Sprint("cql page-size=", s.pageSize)
	}
	return "cql"
}

func (p *phrase) scripted() string {
	var values []string
	text := p.render(func(leaf *phrase) string {
		if leaf.bound == nil || strings.HasPrefix(leaf.text, "(") { // A script cannot bind a tuple.
			return leaf.text
		}
		values = append(values, leaf.text)
		return "?"
	})
	if len(values) == 0 {
		return text
	}
	return text + " <- " + strings.Join(values, ", ")
}
