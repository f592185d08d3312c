import unittest

from command import CommandTest

VALUES = {
    "1 + 2 * 3 - 7 / 2 % 2": "6",
    "[-7 / 2, -7 % 2, 7 / 2.0, 1 + 2.0, -9223372036854775808]": "[-3,-1,3.5,3.0,-9223372036854775808]",
    "[0.1 + 0.2, 1e5, 1e16, 0.00001, -0.0, .5]": "[0.30000000000000004,100000.0,1e+16,1e-05,-0.0,0.5]",
    "[1 == 1.0, {'a': [1]} == {'a': [1.0]}, 1 == '1', null == null, 2 in [2.0], 'a' in {'a': 1}]": "[true,true,false,true,true,true]",
    "[1 / 0 > 0 || true, false && x, true ? 1 : 1 / 0, !!true]": "[true,false,1,true]",
    "[[1, 2, 3].sum(), [1, 0.5].sum(), [].sum(), [3, 1.5].min(), ['a', 'b'].max()]": '[6,1.5,0,1.5,"b"]',
    "[[3, 1.5, 2].sort(), [1, 1.0, 'a', [2], [2.0]].distinct(), [[1], [[2]], 3].flatten()]": '[[1.5,2,3],[1,"a",[2]],[1,[2],3]]',
    "[lists.range(3), [1, 2, 3].slice(1, 3), [1, 2].reverse(), 'añb'.reverse()]": '[[0,1,2],[2,3],[2,1],"bña"]',
    "[math.abs(-2), math.floor(-1.5), math.ceil(1.2), math.round(2.5), math.round(3), math.sqrt(9), math.greatest(1, 2.5)]": "[2,-2.0,2.0,3.0,3,3.0,2.5]",
    "[int('42'), int(-1.9), double('1e3'), string(2.5), string(3.0), string(true), bool('f')]": '[42,-1,1000.0,"2.5","3","true",false]',
    "['a,b,,c'.split(','), 'añ'.split(''), ''.split(','), 'a b c'.split(' ', 2)]": '[["a","b","","c"],["a","ñ"],[""],["a","b c"]]',
    "['ab'.replace('', '-'), 'aaa'.replace('a', 'b', 2), 'ñandú'.substring(1, 4), 'ñandú'.indexOf('ú'), ' a '.trim()]": '["-a-b-","bba","and",4,"a"]',
    "[r'a1'.matches(r'\\d'), matches('a', 'b' + 'c'), size('ñ'), [1].size()]": "[true,false,1,1]",
    "[1, 2, 3].map(x, x > 1, [x].map(y, x * y)) // a comment": "[[4],[9]]",
    "[{'a': 1, 'b': 2}.filter(k, k != 'a'), [0, 1].exists(x, 1 / x == 1), [1, 2].exists_one(x, x > 1)]": '[["b"],true,true]',
    "[has({'a': null}.a), {'a b': 1}.`a b`, {'a': {'b': [5]}}.a['b'][0], [1,][0.0]]": "[true,1,5,1]",
    "['x'].map(math, math.size())": "[1]",
}

ERRORS = {
    "9223372036854775807 + 1": "integer overflow",
    "-(-9223372036854775808)": "integer overflow",
    "[9223372036854775807, 1].sum()": "integer overflow",
    "math.abs(-9223372036854775808)": "integer overflow",
    "9223372036854775808": "out of range",
    "1.0 / 0": "Infinity cannot be written as JSON",
    "'a' + 1": 'cannot add the string "a" and the int 1',
    "{'total': 1}.totl": 'no such key: "totl"; did you mean "total"?',
    "{'a': 1, 'a': 2}": "repeated",
    "{1: 2}": "needs a string",
    "[].max()": "not empty",
    "[1, 'a'].sort()": "cannot compare",
    "1u": "uint is not supported",
    "b'a'": "bytes are not supported",
    "1 = 1": 'at character 3: unexpected "="; did you mean "=="?',
    "true and false": "write && for and",
    "round(1.5)": 'did you mean "math.round"?',
    "'\\d'": "raw string",
    "'a'.matches('(')": "regular expression is malformed",
    "(1": 'ends where ")" should follow',
    "lists.range(100000000)": "more than 10,000,000 items",
    "(" * 5000 + "1" + ")" * 5000: "nested more than 200 deep",
    "1" + "+1" * 5000: "nested more than 200 deep",
    "!" * 5000 + "true": "nested more than 200 deep",
}


class Eval(CommandTest):
    def test_values(self):
        for expression, value in VALUES.items():
            with self.subTest(expression):
                self.assertEqual(self.cellflow("eval", "--", expression), value + "\n")

    def test_errors(self):
        for expression, message in ERRORS.items():
            with self.subTest(expression[:50]):
                self.assertEqual(self.cellflow("eval", "--", expression, status=1), "")
                self.assertIn(message, self.errors)


unittest.main()
