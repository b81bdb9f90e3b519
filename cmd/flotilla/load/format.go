package load

import (
	"fmt"
	"strconv"
	"time"
)

// Unknown stands for a figure that was not measured.
const Unknown = "–"

// FormatCount groups digits in threes.
func FormatCount(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", FormatCount(n/1000), n%1000)
}

// FormatRate keeps a decimal where a whole number would say too little.
func FormatRate(perSecond float64) string {
	if perSecond < 99.95 {
		return fmt.Sprintf("%.1f", perSecond)
	}
	return FormatCount(int64(perSecond))
}

// FormatTime gives two or three digits.
func FormatTime(d time.Duration) string {
	switch micros := float64(d) / float64(time.Microsecond); {
	case d == 0:
		return Unknown
	case micros < 99.95:
		return fmt.Sprintf("%.1f µs", micros)
	case micros < 999.5:
		return fmt.Sprintf("%.0f µs", micros)
	case micros < 9950:
		return fmt.Sprintf("%.1f ms", micros/1000)
	default:
		return fmt.Sprintf("%.0f ms", micros/1000)
	}
}
