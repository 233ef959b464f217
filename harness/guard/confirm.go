package guard

import (
	"bytes"
	"slices"
)

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func digits(text []byte) []byte {
	return slices.DeleteFunc(slices.Clone(text), func(b byte) bool { return !isDigit(b) })
}

// notFraction rules out the digits after a decimal point.
func notFraction(before, _ []byte) bool {
	return len(before) < 2 || !isDigit(before[0]) || before[1] != '.'
}

// notVariable rules out ${PASSWORD}, {password} and %s.
func notVariable(_, match []byte) bool {
	braced := (match[0] == '{' || bytes.HasPrefix(match, []byte("${"))) && match[len(match)-1] == '}'
	return !braced && string(match) != "%s"
}

// mailbox rules out git@github.com and logo@2x.png.
func mailbox(_, match []byte) bool {
	switch string(match[len(match)-4:]) {
	case ".png", ".jpg", ".gif", ".svg":
		return false
	}
	return !bytes.HasPrefix(match, []byte("git@"))
}

func phoneNumber(before, match []byte) bool {
	if match[0] != '+' {
		return notFraction(before, match)
	}
	n := len(digits(match))
	if match[1] == '1' {
		return n == 11
	}
	return 10 <= n && n <= 15
}

// cardNumber applies the Luhn check.
func cardNumber(before, match []byte) bool {
	number, sum := digits(match), 0
	for i, b := range number {
		d := int(b - '0')
		if (len(number)-i)%2 == 0 {
			d = d*2/10 + d*2%10
		}
		sum += d
	}
	return sum%10 == 0 && notFraction(before, match)
}

// socialSecurityNumber rules out the parts that are never issued. Taxpayer numbers, from 900, count.
func socialSecurityNumber(_, match []byte) bool {
	area, group, serial := string(match[:3]), string(match[4:6]), string(match[7:])
	return area != "000" && area != "666" && group != "00" && serial != "0000"
}

// bankAccount applies an IBAN's check: ISO 7064 MOD 97-10, with the first four characters last.
func bankAccount(_, match []byte) bool {
	rest, length := 0, 0
	for _, b := range slices.Concat(match[4:], match[:4]) {
		switch {
		case b == ' ':
			continue
		case isDigit(b):
			rest = (rest*10 + int(b-'0')) % 97
		default:
			rest = (rest*100 + int(b-'A') + 10) % 97
		}
		length++
	}
	return rest == 1 && length >= 15
}

// residentID applies a Chinese ID number's check: ISO 7064 MOD 11-2.
func residentID(before, match []byte) bool {
	rest := 0
	for _, b := range match {
		rest = (rest*2 + min(int(b-'0'), 10)) % 11 // X is ten.
	}
	return rest == 1 && notFraction(before, match)
}
