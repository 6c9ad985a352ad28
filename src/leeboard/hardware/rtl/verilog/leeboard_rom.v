// A constant memory with a registered output, filled from FILE.
module leeboard_rom #(
    parameter integer WIDTH        = 8,
    parameter integer WORDS        = 2,
    parameter integer ADDRESS_BITS = WORDS > 1 ? $clog2(WORDS) : 1,
    parameter         RAM_STYLE    = "auto",
    parameter         FILE         = ""
) (
    input  wire                    clk,
    input  wire                    read,
    input  wire [ADDRESS_BITS-1:0] address,
    output reg  [       WIDTH-1:0] data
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
  wire unused = &{address, STYLE};

  initial if (FILE != 0) $readmemh(FILE, words);
  always @(posedge clk) if (read) data <= words[address[INDEX_BITS-1:0]];
endmodule
