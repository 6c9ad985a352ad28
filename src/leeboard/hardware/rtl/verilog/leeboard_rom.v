// A constant memory filled from FILE. If it is CLOCKED, `data` follows `read` by a cycle.
module leeboard_rom #(
    parameter integer WIDTH        = 8,
    parameter integer WORDS        = 2,
    parameter integer ADDRESS_BITS = WORDS > 1 ? $clog2(WORDS) : 1,
    parameter [0:0]   CLOCKED      = 1'b1,
    parameter         RAM_STYLE    = "auto",
    parameter         FILE         = ""
) (
    input  wire                    clk,
    input  wire                    read,
    input  wire [ADDRESS_BITS-1:0] address,
    output wire [       WIDTH-1:0] data
);
  localparam integer INDEX_BITS = WORDS > 1 ? $clog2(WORDS) : 1;
`ifdef LEEBOARD_VENDOR_ROM_STYLE
  localparam STYLE = RAM_STYLE;
`elsif YOSYS
  // With its own memory library, Yosys calls a ROM in LUTs "logic", and cannot fill UltraRAM.
  localparam STYLE = RAM_STYLE == "distributed" ? "logic" : RAM_STYLE == "ultra" ? "block" : RAM_STYLE;
`else
  localparam STYLE = RAM_STYLE;
`endif

  (* rom_style = STYLE *) reg [WIDTH-1:0] words[0:WORDS-1];
  reg [WIDTH-1:0] held;
  wire [WIDTH-1:0] word = words[address[INDEX_BITS-1:0]];
  wire unused = &{address, STYLE};

  assign data = CLOCKED ? held : word;

  initial if (FILE != 0) $readmemh(FILE, words);
  always @(posedge clk) if (read) held <= word;
endmodule
