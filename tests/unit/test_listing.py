from cudaenv.listing import first_of, listed


def test_a_long_list_is_cut_short():
    assert first_of(range(2), 2) == ["0", "1"]
    assert first_of(range(5), 2) == ["0", "1", "and 3 more"]


def test_a_list_in_a_sentence_names_a_last_item_rather_than_count_it():
    sentences = [listed(names) for names in ("", "aa", "ab", "abc", "abcd")]
    assert sentences == ["", "a", "a and b", "a, b and c", "a, b and 2 more"]
