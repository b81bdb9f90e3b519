package option

import (
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"flotilla/frontend/certs"
)

// PasswordVariable holds a client's password. There is no flag, as every user of a machine can read a command line.
const PasswordVariable = "FLOTILLA_PASSWORD"

// ReadPassword returns the one line in the file at path, or with no path the variable, which may be empty.
func ReadPassword(path, variable string) (string, error) {
	text, source := os.Getenv(variable), variable
	if path != "" {
		var err error
		if text, err = certs.ReadText(path); err != nil {
			return "", err
		}
		source = path
	}
	switch password := strings.Trim(text, "\r\n"); {
	case password == "" && (path != "" || text != ""):
		return "", fmt.Errorf("%s holds no password", source)
	case strings.ContainsAny(password, "\r\n"):
		return "", fmt.Errorf("%s has more than one line: it must hold only the password", source)
	case password != strings.TrimSpace(password):
		return "", fmt.Errorf("the password in %s begins or ends with a space: remove it", source)
	case !utf8.ValidString(password):
		return "", fmt.Errorf("%s is not UTF-8 text: save it as that", source)
	default:
		return password, nil
	}
}
