package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// headerWithin is how many lines may come before the header, such as a title.
const headerWithin = 20

var errNoHeader = errors.New("no header was found")

// table is delimited text below a header.
type table struct {
	reader  *csv.Reader
	columns map[string]int
	width   int
	// headerLine counts from 1.
	headerLine int
}

// openTable finds the first line that names one of the columns. Whatever
// separates the names there separates the fields below.
func openTable(text string, anyOf ...string) (*table, error) {
	rest := text
	for number := 1; number <= headerWithin && rest != ""; number++ {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		for _, separator := range ",;\t|" {
			names, _ := newReader(line, separator).Read()
			for i, name := range names {
				names[i] = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), " ", "_")
			}
			if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(anyOf, name) }) {
				return newTable(names, number, newReader(rest, separator))
			}
		}
	}
	return nil, errNoHeader
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = separator, -1
	reader.TrimLeadingSpace = separator != '\t'
	reader.LazyQuotes = separator == '|' // sacct quotes nothing
	return reader
}

func newTable(names []string, line int, reader *csv.Reader) (*table, error) {
	t := &table{reader: reader, columns: map[string]int{}, width: len(names), headerLine: line}
	for i, name := range names {
		if t.has(name) && name != "" {
			return nil, fmt.Errorf("line %d: the header names the column %s twice", line, quote(name))
		}
		t.columns[name] = i
	}
	return t, nil
}

// has reports whether the table has any of the columns.
func (t *table) has(columns ...string) bool {
	return slices.ContainsFunc(columns, func(name string) bool {
		_, found := t.columns[name]
		return found
	})
}

func (t *table) require(columns ...string) error {
	for _, name := range columns {
		if !t.has(name) {
			return fmt.Errorf("line %d: the header has no column %s", t.headerLine, name)
		}
	}
	return nil
}

// each visits the rows that are not blank, and names the line of the first fault.
func (t *table) each(visit func(*row)) error {
	for {
		fields, err := t.reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w", t.headerLine+fault.StartLine, fault.Err)
		}
		r := &row{fields: fields, columns: t.columns, decimalComma: t.reader.Comma == ';'}
		switch {
		case isBlank(fields):
		case !isBlank(fields[min(t.width, len(fields)):]):
			r.fail(fmt.Errorf("it has %d fields, and the header has %d", len(fields), t.width))
		default:
			visit(r)
		}
		if r.err != nil {
			line, _ := t.reader.FieldPos(0)
			return fmt.Errorf("line %d: %w", t.headerLine+line, r.err)
		}
	}
}

func isBlank(fields []string) bool { return strings.TrimSpace(strings.Join(fields, "")) == "" }
