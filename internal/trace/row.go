package trace

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// row is one record. It keeps its first fault, so that a reader can take all
// the fields and check once.
type row struct {
	fields  []string
	columns map[string]int
	// decimalComma is set where semicolons separate the fields: a spreadsheet
	// uses those because its numbers have commas.
	decimalComma bool
	err          error
}

func (r *row) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *row) reject(column, why string) {
	r.fail(fmt.Errorf("%s: %s %s", column, quote(r.text(column)), why))
}

// text returns "" for a column that the row or the file lacks.
func (r *row) text(column string) string {
	i, found := r.columns[column]
	if !found || i >= len(r.fields) {
		return ""
	}
	text := strings.TrimSpace(r.fields[i])
	if strings.ContainsRune(text, unicode.ReplacementChar) {
		r.fail(fmt.Errorf("%s: %s is not UTF-8; save the file as CSV UTF-8", column, quote(text)))
	}
	return text
}

// A spreadsheet may group thousands, with whichever mark is not its decimal one.
var (
	groupedByCommas = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	groupedByPoints = regexp.MustCompile(`^[1-9]\d{0,2}(\.\d{3})+(,\d+)?$`)
	groupingSpaces  = strings.NewReplacer("\u00a0", "", "\u202f", "")
	oneGroup        = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
)

func (r *row) number(column string) float64 {
	text := groupingSpaces.Replace(r.text(column))
	switch {
	case text == "":
		r.fail(fmt.Errorf("%s is empty", column))
	case r.decimalComma && oneGroup.MatchString(text):
		r.reject(column, "could be thousands or a fraction; save the file without thousands separators")
	case r.decimalComma && groupedByPoints.MatchString(text):
		text = strings.NewReplacer(".", "", ",", ".").Replace(text)
	case r.decimalComma:
		text = strings.Replace(text, ",", ".", 1)
	case groupedByCommas.MatchString(text):
		text = strings.ReplaceAll(text, ",", "")
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) {
		r.reject(column, "is not a number")
		return 0
	}
	return number
}

func (r *row) count(column string, most int) int {
	number := r.number(column)
	if number < 0 || number > float64(most) || number != math.Trunc(number) {
		r.reject(column, fmt.Sprintf("is not a whole number from 0 to %d", most))
		return 0
	}
	return int(number)
}

func (r *row) seconds(column string) time.Duration {
	number := r.number(column)
	if number < 0 || number > maxSeconds {
		r.reject(column, "is not a number of seconds from 0 to 100 years")
		return 0
	}
	return time.Duration(math.Round(number*1000)) * time.Millisecond
}

// quote keeps a message short and printable, whatever the file holds.
func quote(text string) string { return fmt.Sprintf("%.40q", text) }
