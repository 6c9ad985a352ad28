// A ring of WORDS words, written in order and read by the loops of `leeboard_scan`, both at once.
module leeboard_line_buffer #(
    parameter integer            WIDTH       = 8,
    parameter integer            WORDS       = 4,
    parameter integer            FRAME_WORDS = 4,
    parameter integer            LOOPS       = 2,
    parameter integer            INNER       = 1,
    parameter     [32*LOOPS-1:0] TURNS       = {LOOPS{32'd2}},
    parameter     [32*LOOPS-1:0] STRIDES     = {LOOPS{32'd1}},
    parameter     [         0:0] REGISTERED  = 1'b0,  // a register follows the memory
    parameter                    RAM_STYLE   = "auto"
) (
    input  wire             clk,
    input  wire             rst,
    input  wire [WIDTH-1:0] in_data,
    input  wire             in_valid,
    output wire             in_ready,
    output wire [WIDTH-1:0] out_data,
    output wire             out_valid,
    input  wire             out_ready,
    output wire             busy
);
  localparam integer ADDRESS_BITS = WORDS > 1 ? $clog2(WORDS) : 1;

  (* ram_style = RAM_STYLE, no_rw_check *) reg [WIDTH-1:0] ring[0:WORDS-1];
  wire [ADDRESS_BITS-1:0] read_address, write_address;
  reg [WIDTH-1:0] word, held;
  wire read, moves_on;
  wire unused = &RAM_STYLE;

  assign out_data = REGISTERED ? held : word;
  assign busy = read || moves_on;

  leeboard_scan #(
      .WORDS(WORDS), .FRAME_WORDS(FRAME_WORDS), .LOOPS(LOOPS), .INNER(INNER), .TURNS(TURNS),
      .STRIDES(STRIDES), .REGISTERED(REGISTERED)
  ) scan (
      .clk(clk), .rst(rst), .in_valid(in_valid), .in_ready(in_ready), .out_valid(out_valid),
      .out_ready(out_ready), .write_address(write_address), .read(read), .read_address(read_address),
      .moves_on(moves_on));

  always @(posedge clk) begin
    if (read) word <= ring[read_address];
    if (moves_on) held <= word;
    if (in_valid && in_ready) ring[write_address] <= in_data;
  end
endmodule
