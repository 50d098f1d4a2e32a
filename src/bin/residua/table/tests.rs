use super::*;

/// Reads the named columns, in pieces of `piece_size` bytes.
fn read_in_pieces(
    text: &[u8],
    numbers: &[&str],
    labels: Option<&str>,
    piece_size: usize,
) -> Result<Table, String> {
    let has_all =
        |names: &[String]| numbers.iter().all(|used| names.iter().any(|name| name == used));
    let reader = Reader::with_piece_size(text, &has_all, piece_size).map_err(|e| e.to_string())?;
    let columns = reader.columns();
    let position = |used: &str| {
        let found = columns.iter().position(|name| name == used);
        found.ok_or_else(|| format!("columns {columns:?}"))
    };
    let selection = Selection {
        numbers: numbers.iter().map(|used| position(used)).collect::<Result<_, _>>()?,
        labels: labels.map(position).transpose()?,
        skip_missing: labels.is_some(),
    };
    reader.read(&selection, |_| {}).map_err(|e| e.to_string())
}

fn read(text: &[u8], numbers: &[&str]) -> Result<Table, String> {
    read_in_pieces(text, numbers, None, PIECE_SIZE)
}

const CLEAN: [[f64; 3]; 2] = [[1.0, 2.5, 30.0], [-0.5, 4.0, 1500.0]];

#[test]
fn ordinary_forms_give_the_clean_numbers() {
    let forms: &[&[u8]] = &[
        b"x,y\n1,-0.5\n2.5,4\n30,1500\n",
        b"\xEF\xBB\xBFx,y\r\n1,-0.5\r\n2.5,4\r\n30,1.5e3",
        b"x,y\r1,-.5\r2.5,+4\r30,1.5D+03\r",
        b"x,y\r\r\n1,-0.5\r\r\n2.5,4\r\r\n30,1500\r\r\n",
        b"x\ty\tnote\n1\t-0.5\trun 1 of 3\n2.5\t4\t\n30\t1500\ta, b\n",
        b"x\t\ty\n1\t\t-0.5\n2.500000\t4\n30\t\t1500\n",
        b"x;y\n1;-0,5\n2,5;4\n30;1500\n",
        b"sep=;\nx;y\n1,000;-0,500\n2,500;4,000\n30,000;1500,000\n",
        b"x\ty\n1\t-0,5\n2,500\t4\n30\t1500\n",
        b"x y\n1 -0,5\n2,5 4\n30 1500\n",
        b"x,y\n1,\"-0,5\"\n\"2,5\",4\n30,1500\n",
        b"    x      y\n    1   -0.5  \n  2.5      4\n   30   1500\n",
        b"place name   x    y\nNew York     1    -0.5\nRome         2.5  4\nSan Jose     30   1500\n",
        b"\"id\" \"x\" \"y\"\n\"a b\" 1 -0.5\n\"\"\t2.5 4\n\"c \"\"d\"\"\" 30 \"1500\"\n",
        b"\"x\" \"y\"\n\"1\" 1 -0.5\n\"2\" 2.5 4\n\"3\" 30 1500\n",
        b"\"x\"\t\"y\"\n\"a b\"\t1\t-0.5\n\"c\"\t2.5\t4\n\"d\"\t30\t1500\n",
        b"\"x\";\"y\"\n\"1\";-0.5;\n\"2.5\";4;\n\"30\";1500;\n",
        b"x , y \n 1 , -0.5\n2.5,\t4\n30, \"1500\"\n",
        b"\"x\",\"y\"\n\"1\",\"-0.5\"\n\"2.5\",\"4\"\n\"30\",\"1500\"\n",
        b"x,y,\n1,-0.5,\n2.5,4\n30,1500,,\n,,\n",
        b",x,y\n0,1,-0.5\n1,2.5,4\n2,30,1500\n",
        b"# made, by \"hand\nx,y\n# y x\n1,-0.5 # low, but right\n\n   \n2.5,4\n30,1500\n# end",
        b"# a test\n#-----\n#  x  y\n#-----\n1 -0.5 # low\n2.5 4\n30 1500\n",
        b"# x,y\n1 -0.5\n2.5 4\n30 1500\n",
        b"#,x,y\n1,1,-0.5\n2,2.5,4\n3,30,1500\n",
        b"Trial 7; 3 May,\n,\nTemperature,25\nx,y\ns,mV\n1,-0.5\n2.5,4\n30,1500\n",
        b"y against x\nx y z\n1 -0.5 0\n2.5 4 0\n30 1500 0\n",
        b"x,400,y\n1,0,-0.5\n2.5,0,4\n30,0,1500\n",
        b"n,x,y\nJos\xE9,1,-0.5\n\"two\nlines, \"\"q\"\"\",2.5,4\n5\" pipe; #2,30,1500\n",
        b"| x | y |\n|---|---|\n| 1 | -0.5 |\n| 2.5 | 4 |\n| 30 | 1500 |\n",
        "x,y\n1,−0.5\n2.5\u{a0},4\n30,1500\n".as_bytes(),
    ];
    let utf16 = "\u{feff}x\ty\r\n1\t-0.5\r\n2.5\t4\r\n30\t1500\r\n".encode_utf16();
    let utf16: Vec<u8> = utf16.flat_map(u16::to_le_bytes).collect();
    for text in forms.iter().chain([&&utf16[..]]) {
        let shown = String::from_utf8_lossy(text);
        let table = read(text, &["x", "y"]).unwrap_or_else(|error| panic!("{shown:?}: {error}"));
        assert_eq!(table.numbers, CLEAN, "{shown:?}");
    }
}

#[test]
fn columns_without_a_header_are_numbered() {
    for text in [
        "1,-0.5\n2.5,4\n30,1500\n",
        "1;-0,5\n2,5;4\n30;1500\n",
        "1,0 -0,5\n2,5 4,0\n30,0 1500,0\n",
        "1,\t-0.5\n2.5,\t4\n30,\t1500\n",
        "1,-0.5,a b\n2.5,4,c 1 2\n30,1500,d\n",
        "Results of run 5\n\n# some remark\n1 -0.5\n2.5 4\n30 1500\n",
    ] {
        let table = read(text.as_bytes(), &["col1", "col2"]);
        assert_eq!(table.map(|table| table.numbers), Ok(CLEAN.map(Vec::from).to_vec()), "{text:?}");
    }
}

#[test]
fn doubtful_tables_are_refused_with_the_cause() {
    for (text, cause) in [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("# a remark\n", "no header and no rows"),
        ("PK\x03\x04\0\0", "not text"),
        ("x,y\n1,2\n3,\n", "line 3, column `y`: the cell is empty"),
        ("x,y\nNA,NA\n3,4\n", "line 2, column `x`: `NA` is a missing"),
        ("x,y\n1,2\n#DIV/0!,4\n", "line 3, column `x`: `#DIV/0!` is a spreadsheet"),
        ("x,y\n1,2\n\n3,1e999\n", "line 4, column `y`: `1e999` is not a finite"),
        ("x,y\n1 s,2 m\n3 s,4 m\n", "line 2, column `x`: `1 s` is not a number"),
        ("x,y\n1,2\nx,y\n3,4\n", "line 3, column `x`: `x` is not a number"),
        ("x,y\n1,5,2,5\n", "line 2: the row has 4 fields, but the header on line 1 has 2"),
        ("x y z\n1 2 3\n4   6\n7 8 9\n", "line 3: the row has 2 fields"),
        ("x,y\n\"1,234.5\",2\n", "thousands separator"),
        ("x;y\n1 234,5;2\n", "thousands separator"),
        ("x\ty\n1,234\t2\n999\t3\n", "line 2, column `x`: `1,234` is ambiguous"),
        ("x;y\n1;2,5\n1.234;3\n", "`2,5` has a comma, but `1.234` on line 3 has a point"),
        ("x,y,n\n1,2,a\n3,4,\"b\n5,6,c\n", "line 3: a quote opens here and is never"),
        ("x,y,n\n1,2,a\n3,4,\"\n5,6,\"\n", "line 3: a quote opens here and takes in"),
        ("n,x,y\na,1,2\nb,3,5\nTotal,4,7\n", "line 4: the row `Total` summarises"),
        ("n,x,y\na,1,2\nb,2,4.1\nMean,1.5,3\nSD,0.7,1.5\nn,2,2\n", "line 4: the row `Mean`"),
        ("x,y,n\n1,2,a\n2,4,\"\n3,NA,\"\n4,8,k\n", "line 3: a quote opens here and takes in"),
        ("x;y\n1;998\n\n2;1.250\n3;2.100\n", "line 4, column `y`: `1.250` is ambiguous"),
        ("x;y\n1;998\n2;1,251\n3;2,107\n", "line 3, column `y`: `1,251` is ambiguous"),
        ("x\ty\n0\t1\n500\t2\n1.000\t3\n", "line 4, column `x`: `1.000` is ambiguous"),
        ("x,y\n2024-01-31,2\n", "a date or a time"),
        ("x,y\n12:30,2\n", "a date or a time"),
        ("Report\nt,y\ns,m\n1,2\n", r#"columns ["t", "y"]"#),
    ] {
        let error = read(text.as_bytes(), &["x", "y"]).expect_err(text);
        assert!(error.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn whatever_might_be_data_is_not_left_out_silently() {
    let table = read(b"7,8\nx,y\ns,m\n1,2\n#3,4\n# remark\n5,6\n", &["x", "y"]).unwrap();
    let notes = [
        "left out line 1: above the header",
        "left out line 3: text below the header, taken for units",
        "left out 1 row commented out with #, on line 5",
    ];
    assert_eq!(table.notes, notes);
}

#[test]
fn a_doubtful_row_or_label_gets_a_note() {
    for (text, note) in [
        ("g,x,y\n#1,1,NA\na,3,6\n", "left out 1 row commented out with #, on line 2"),
        ("g,x,y\na,1,2\nb,1,4\nMean,1,9\n", "line 4 is labelled `Mean`, but was read as data"),
        ("g,x,y\n1,1,2\n1.0,2,4\n", "`1` and `1.0` are separate groups"),
        ("g,x,y\nwt,1,2\nWT,2,4\n", "`wt` and `WT` are separate groups"),
    ] {
        let table = read_in_pieces(text.as_bytes(), &["x", "y"], Some("g"), PIECE_SIZE).unwrap();
        assert_eq!(table.notes, [note]);
    }
    let latin = read_in_pieces(b"g,x\nM\xe4,1\nM\xf6,2\n", &["x"], Some("g"), PIECE_SIZE);
    assert!(latin.unwrap_err().contains("not UTF-8"));
}

#[test]
fn sound_tables_raise_no_doubt() {
    for text in [
        "x;y\n0;100\n1;60,653\n2;8,208\n3;1,111\n",
        "x;y\n1,234;1\n2,468;2\n987,654;3\n",
        "x;y\n250;1\n62.5;2\n3.125;3\n",
        "x,y\n998,1\n1.250,2\n",
        "g,x,y\nfree,1,1\nfree,3,2\ntotal,2,5\ntotal,4,6\n",
    ] {
        assert_eq!(read(text.as_bytes(), &["x", "y"]).map(|table| table.notes), Ok(vec![]));
    }
}

#[test]
fn a_footer_is_found_across_any_cut() {
    let text = format!("n,x\n{}Total,3000\nn,2000\n", "a,1\nb,2\n".repeat(1000));
    for size in 1..40 {
        let error = read_in_pieces(text.as_bytes(), &["x"], None, size).unwrap_err();
        assert!(error.starts_with("line 2002: the row `Total`"), "{error}");
    }
}

/// Writes long tables with every kind of line, and cuts them into pieces at every kind of place.
#[test]
fn numbers_labels_and_lines_survive_any_cut() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..40 {
        let separator = [",", ";", "\t", " "][random.usize(..4)];
        let end = ["\n", "\r\n", "\r"][random.usize(..3)];
        let mut text = ["x", "note", "g", "y"].join(separator) + end;
        let (mut line, mut rows, mut skipped) = (2, Vec::new(), 0);
        while line < 1500 {
            let (x, y) = (random.f64() * 1e5 - 5e4, f64::from(random.i16(..)));
            let label = ["a", "b", "NA"][random.usize(..3)];
            let broken = format!("\"one{end}{end}two\"");
            let note = match random.usize(..4) {
                0 if separator != " " => &broken,
                1 => "\"q, \"\"r\"\"; s\"",
                _ => "plain",
            };
            let digits = format!("{x:e}").replace('.', if separator == ";" { "," } else { "." });
            let row = |y: &str| [&digits, note, label, y].join(separator);
            let written = match random.usize(..8) {
                0 => String::new(),
                1 => "# \"remark".to_owned(),
                2 => {
                    skipped += 1;
                    row("NaN")
                }
                _ => {
                    rows.push((x, y, label, line));
                    row(&y.to_string())
                }
            };
            line += 1 + written.matches(end).count();
            text += &(written + end);
        }
        let size = random.usize(1..200);
        let table = read_in_pieces(text.as_bytes(), &["x", "y"], Some("g"), size).unwrap();
        let row = |k: usize| {
            let label = &*table.labels[table.groups[k] as usize];
            (table.numbers[0][k], table.numbers[1][k], label, table.lines.of_row(k))
        };
        assert_eq!(Vec::from_iter((0..table.groups.len()).map(row)), rows);
        assert_eq!(table.skipped, skipped);
    }
}

fn noise(random: &mut fastrand::Rng, parts: usize) -> String {
    let alphabet = [
        "1", "2.5", "-3", "4,5", "e", "x", "y", "NaN", "é", "\0", "#", "# ", "\"", ",", ",", ";",
        "\t", " ", " ", "  ", "|", "\n", "\n", "\r", "\r\n",
    ];
    (0..parts).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

#[test]
fn noise_is_read_or_refused_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut tables = 0;
    for _ in 0..5000 {
        let start = ["", "x,y\n", "x y\n1 2\n", "x;y\n1;2\n", "# x\ty\n"][random.usize(..5)];
        let parts = random.usize(..12);
        let text = start.to_owned() + &noise(&mut random, parts);
        let columns = [["x", "y"], ["col1", "col2"]][random.usize(..2)];
        if let Ok(table) = read_in_pieces(text.as_bytes(), &columns, None, random.usize(1..40)) {
            assert!(table.numbers.iter().flatten().all(|value| value.is_finite()));
            assert_eq!(table.numbers[0].len(), table.numbers[1].len());
            tables += 1;
        }
    }
    assert!(tables > 100, "only {tables} were read");
}

#[test]
fn a_long_preamble_and_a_row_of_many_quotes_are_read() {
    let preamble = "# a remark that goes on for some time\n\n".repeat(40_000) + "x,y\n1,2\n";
    assert_eq!(read(preamble.as_bytes(), &["x", "y"]).unwrap().lines.of_row(0), 80_002);
    let quotes = "\"a\" ".repeat(100_000);
    let wide = format!("{quotes}x y\n{quotes}1 2\n");
    assert_eq!(read(wide.as_bytes(), &["x", "y"]).unwrap().numbers, [[1.0], [2.0]]);
}

#[test]
fn an_endless_line_or_quote_is_refused() {
    let endless = |start: &'static [u8], byte| {
        let reader =
            Reader::open(start.chain(std::io::repeat(byte)), &|names| names == ["x", "y"])?;
        let numbers = vec![0, 1];
        reader.read(&Selection { numbers, ..Selection::default() }, |_| {})
    };
    assert!(endless(b"", b'1').unwrap_err().to_string().contains("limit of 16 MiB"));
    let error = endless(b"x,y\n1,2\n3,\"", b'\n').unwrap_err().to_string();
    assert_eq!(error, "line 3: a quote opens here and is never closed");
}
