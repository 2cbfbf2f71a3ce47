package report

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/dlx-exporter/dlx-exporter/internal/status"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// page collects text for a terminal. Every string that is formatted into it is made printable.
type page struct {
	buffer bytes.Buffer
	table  *tabwriter.Writer
}

const wrapColumn = 100

func newPage() *page {
	p := &page{}
	p.table = tabwriter.NewWriter(&p.buffer, 0, 0, 2, ' ', 0)
	return p
}

// row writes cells that line up with those of the rows around it.
func (p *page) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = Printable(cell)
	}
	fmt.Fprintln(p.table, strings.Join(cells, "\t"))
}

func (p *page) heading(text string) {
	if p.table.Flush(); p.buffer.Len() > 0 {
		p.row()
	}
	p.row(text)
}

// Names come from the broker, and stand in double quotes in a sentence and in single ones in a command. Nothing in quotes starts or ends one.
const (
	prose     = `(?:[^"]|"(?:[^"\\]|\\.)*")+?`
	shellWord = `(?:[^'\\]|\\.)*'[^']*'`
)

// command finds the first that is to be pasted. It ends with the text, or before the next sentence.
var command = regexp.MustCompile(`^(` + prose + `:) ((?:rabbitmq\S+ \w+ -p '[^']*'|curl -f` + shellWord + `)(?:` + shellWord + `)*?)(?:$| ([A-Z][a-z].*))`)

// Advice is a text, cut around the command that it may hold.
type Advice struct{ Before, Command, After string }

// CutAdvice finds the command in a text. Without one, all of it is Before.
func CutAdvice(text string) Advice {
	if parts := command.FindStringSubmatch(text); parts != nil {
		return Advice{parts[1], parts[2], parts[3]}
	}
	return Advice{Before: text}
}

func (p *page) paragraph(indent, text string) {
	if advice := CutAdvice(text); advice.Command != "" {
		p.paragraph(indent, advice.Before)
		if p.row(indent + "  " + Printable(advice.Command)); advice.After != "" {
			p.paragraph(indent, advice.After)
		}
		return
	}
	line := indent
	for word := range strings.SplitSeq(Printable(text), " ") {
		if line != indent && len(line)+len(word) > wrapColumn {
			p.row(strings.TrimRight(line, " "))
			line = indent
		}
		line += word + " "
	}
	p.row(strings.TrimRight(line, " "))
}

func (p *page) writeTo(w io.Writer) error {
	p.table.Flush()
	_, err := p.buffer.WriteTo(w)
	return err
}

func (p *page) problems(problems []topology.Problem) {
	if len(problems) > 0 {
		p.heading("PROBLEMS")
	}
	for _, problem := range problems {
		p.row(fmt.Sprintf("  %s: %s at %s (vhost %s)", problem.Severity, problem.Kind, problem.Queue, problem.VHost))
		p.paragraph("    ", problem.Detail)
	}
}

func (p *page) notes(notes []string) {
	if len(notes) > 0 {
		p.heading("NOT SEEN")
	}
	for _, note := range notes {
		p.paragraph("  ", note)
	}
}

func (p *page) refusal(indent, what string, status status.Status) {
	p.paragraph(indent, fmt.Sprintf("%s (%s): %s", what, status.Code, status.Detail))
}
