// A constant memory that is read in order, again and again. `data` follows `read` by a cycle.
module leeboard_cyclic_rom #(
    parameter integer WIDTH     = 8,
    parameter integer WORDS     = 2,
    parameter         RAM_STYLE = "auto",
    parameter         FILE      = ""
) (
    input  wire             clk,
    input  wire             rst,
    input  wire             read,
    output wire [WIDTH-1:0] data
);
  wire [(WORDS > 1 ? $clog2(WORDS) : 1)-1:0] address;

  leeboard_pointer #(.WORDS(WORDS)) pointer (.clk(clk), .rst(rst), .step(read), .address(address));
  leeboard_rom #(.WIDTH(WIDTH), .WORDS(WORDS), .RAM_STYLE(RAM_STYLE), .FILE(FILE)) rom (
      .clk(clk), .read(read), .address(address), .data(data));
endmodule
