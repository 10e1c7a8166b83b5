package sql

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	byteOrderMark  = '\uFEFF'
	zeroWidthSpace = '\u200B'
)

type tokenKind uint8

const (
	endOfText    tokenKind = iota
	word                   // a keyword or plain name
	bracketed              // [name]
	singleQuoted           // 'text'
	doubleQuoted           // "text", which is a name in some places
	number
	symbol
)

type token struct {
	Span
	kind tokenKind
	text string // without its quotes
	key  string // what the grammar matches: a word in upper case, or a symbol
}

var (
	numberPattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	symbols       = strings.Fields("<> <= >= != !< !> ( ) , . ; * / % + - & | ^ ~ = < > ? { }")
)

type lexer struct {
	*Text
	at int
}

// tokenize splits the query. The last token is endOfText.
func tokenize(text *Text) []token {
	l := lexer{Text: text}
	var tokens []token
	for l.skipBlanks(); l.at < len(l.Query); l.skipBlanks() {
		start := l.at
		next := l.scan()
		next.Span = Span{start, l.at}
		tokens = append(tokens, next)
	}
	end := 0
	if len(tokens) > 0 {
		end = tokens[len(tokens)-1].End
	}
	return append(tokens, token{Span: Span{end, end}})
}

func (l *lexer) rest() string { return l.Query[l.at:] }

func (l *lexer) skipWhile(matches func(rune) bool) {
	l.at = len(l.Query) - len(strings.TrimLeftFunc(l.rest(), matches))
}

func (l *lexer) skipBlanks() {
	for {
		l.skipWhile(func(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark || r == zeroWidthSpace })
		switch {
		case strings.HasPrefix(l.rest(), "--"):
			l.skipWhile(func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(l.rest(), "/*"):
			l.skipBlockComment()
		default:
			return
		}
	}
}

func (l *lexer) skipBlockComment() {
	opening := Span{l.at, l.at + 2}
	l.at += 2
	for depth := 1; depth > 0; {
		switch rest := l.rest(); {
		case rest == "":
			l.Refuse(opening, "this comment is never closed with */")
		case strings.HasPrefix(rest, "/*"):
			depth, l.at = depth+1, l.at+2
		case strings.HasPrefix(rest, "*/"):
			depth, l.at = depth-1, l.at+2
		default:
			l.at++
		}
	}
}

func (l *lexer) scan() token {
	rest := l.rest()
	first, size := utf8.DecodeRuneInString(rest)
	switch {
	case first == '[':
		return l.quoted(bracketed, "]")
	case first == '"':
		return l.quoted(doubleQuoted, `"`)
	case first == '\'':
		return l.quoted(singleQuoted, "'")
	case strings.HasPrefix(rest, "N'"), strings.HasPrefix(rest, "n'"):
		l.at++
		return l.quoted(singleQuoted, "'")
	case startsWord(first):
		l.skipWhile(continuesWord)
		text := rest[:len(rest)-len(l.rest())]
		return token{kind: word, text: text, key: strings.ToUpper(text)}
	}
	if digits := numberPattern.FindString(rest); digits != "" {
		l.at += len(digits)
		return token{kind: number, text: digits}
	}
	for _, s := range symbols {
		if strings.HasPrefix(rest, s) {
			l.at += len(s)
			return token{kind: symbol, text: s, key: s}
		}
	}
	l.Refuse(Span{l.at, l.at + size}, "unexpected character %q; text goes in 'single quotes' and unusual names in [brackets]", first)
	return token{}
}

// quoted reads up to the closing mark, which stands for itself when it is doubled.
func (l *lexer) quoted(kind tokenKind, closing string) token {
	start := l.at
	l.at++
	for {
		length := strings.Index(l.rest(), closing)
		if length < 0 {
			l.Refuse(Span{start, start + 1}, "this %c is never closed with %s", l.Query[start], closing)
		}
		l.at += length + 1
		if !strings.HasPrefix(l.rest(), closing) {
			return token{kind: kind, text: strings.ReplaceAll(l.Query[start+1:l.at-1], closing+closing, closing)}
		}
		l.at++
	}
}

// QuoteName spells a name as a query may after a dot: as it is, or in brackets if it is not a plain word.
func QuoteName(name string) string {
	first, _ := utf8.DecodeRuneInString(name)
	if startsWord(first) && strings.TrimLeftFunc(name, continuesWord) == "" {
		return name
	}
	return Bracket(name)
}

// Bracket spells a name as a query may anywhere, even if it is a reserved word.
func Bracket(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

// SpellPath spells a field's path as a query may, with brackets only where they are needed.
func SpellPath(path []string) string {
	names := make([]string, len(path))
	for i, name := range path {
		if names[i] = QuoteName(name); slices.Contains(reserved, strings.ToUpper(name)) {
			names[i] = Bracket(name)
		}
	}
	return strings.Join(names, ".")
}

func startsWord(r rune) bool { return r == '_' || unicode.IsLetter(r) }

func continuesWord(r rune) bool { return startsWord(r) || unicode.IsDigit(r) || unicode.IsMark(r) }
