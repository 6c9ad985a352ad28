// A shift register of DEPTH words. A long one is a memory, with a register after it.
module leeboard_delay_line #(
    parameter integer WIDTH     = 8,
    parameter integer DEPTH     = 4,
    parameter         RAM_STYLE = "auto"
) (
    input  wire             clk,
    input  wire             rst,
    input  wire             shift,
    input  wire [WIDTH-1:0] given,
    output wire [WIDTH-1:0] delayed
);
  generate
    if (DEPTH < 4) begin : in_registers
      reg  [    DEPTH*WIDTH-1:0] words;
      wire [(DEPTH+1)*WIDTH-1:0] chain = {words, given};
      wire unused = &{rst, RAM_STYLE};
      assign delayed = chain[DEPTH*WIDTH+:WIDTH];
      always @(posedge clk) if (shift) words <= chain[DEPTH*WIDTH-1:0];
    end else begin : in_memory
      (* ram_style = RAM_STYLE, no_rw_check *) reg [WIDTH-1:0] ring[0:DEPTH-2];
      reg [WIDTH-1:0] fetched, oldest;
      reg [$clog2(DEPTH-1)-1:0] behind;
      wire [$clog2(DEPTH-1)-1:0] ahead;
      wire unused = &RAM_STYLE;
      assign delayed = oldest;
      // The ring has a spare word, so that none is read and written in one cycle.
      leeboard_pointer #(.WORDS(DEPTH - 1)) reader (
          .clk(clk), .rst(rst), .step(shift), .address(ahead));
      localparam integer LAST = DEPTH - 2;
      always @(posedge clk) begin
        if (rst) behind <= LAST[$clog2(DEPTH-1)-1:0];
        else if (shift) behind <= ahead;
        if (shift) begin
          ring[behind] <= given;
          fetched      <= ring[ahead];
          oldest       <= fetched;
        end
      end
    end
  endgenerate
endmodule
